"""Organisations, and who may do what in them."""

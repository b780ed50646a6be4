"""Organisations, their admins and API tokens."""

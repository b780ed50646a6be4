"""Stays, derived from the log by the function in common."""

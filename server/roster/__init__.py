"""Facilities, children and staff, with dates."""

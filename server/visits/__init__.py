"""Visits and mergers: another club's children and staff on a host's kiosks, for some days."""

"""Facilities, their settings and hours, and their support units."""

"""The new school year: grades go up, leavers leave, and exemptions run out."""

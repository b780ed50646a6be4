"""The tables and migrations of the two databases."""

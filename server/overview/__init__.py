"""What is going on now: all clubs at a glance, one club's day, and what needs a look."""

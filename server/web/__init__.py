"""What every HTTP handler shares."""

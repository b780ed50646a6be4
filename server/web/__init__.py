"""What every HTTP handler shares: who asks, errors, paging, the console's layout."""

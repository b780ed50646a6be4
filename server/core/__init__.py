"""Settings, the database, secrets, and facts that point upward."""

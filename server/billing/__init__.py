"""Fee schedules and draft invoices."""

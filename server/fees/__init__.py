"""What a child's month costs, by the fee schedules."""

"""Which days each club opens, and when each grade is expected."""

"""The commands, the Litestar application, and the wiring between subjects."""

"""The benchmark behind scripts/bench. docs/speed.md describes its method."""

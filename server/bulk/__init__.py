"""Large changes that go in whole or not at all, without keeping taps waiting."""

"""What kiosk and server must agree on. No framework and no I/O."""

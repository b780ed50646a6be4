"""The server's side of the kiosk protocol."""

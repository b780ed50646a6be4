"""An invented operator to try Okaeri on. The only server code that may start a kiosk."""

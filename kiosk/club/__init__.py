"""What staff see and do at the kiosk, apart from how it is drawn. All of it works offline."""

"""The kiosk: readers, the local store, the sync client and the screens."""

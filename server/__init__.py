"""The server: one folder per subject, each importing only from those below it."""

"""The keyed hash chain of every change, export and sign-in."""

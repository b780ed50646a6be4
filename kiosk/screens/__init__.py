"""The Textual screens."""

import os

# Textual draws on a tick, which at its default of 60 a second can hold a greeting back 16 ms.
# The tick runs only while something has changed. It is read when Textual is first imported.
os.environ.setdefault("TEXTUAL_FPS", "500")

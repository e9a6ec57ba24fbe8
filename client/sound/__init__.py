"""This package plays 3D sound: `cues` works out what is heard, and `mixer` plays it with OpenAL."""

"""This package turns input on the 3D view into camera moves, a selection and intents."""

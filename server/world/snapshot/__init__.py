"""A world between two cycles, as bytes. `docs/stored.md` describes the format."""

"""This package serialises a world between two cycles. `docs/stored.md` describes the format."""

"""This package writes a world's current definitions as files that load again."""

"""This package is the picture codec, which quantises pictures and sends compressed deltas."""

"""This package draws what lies over the scene: labels, other sprites, and the selection."""

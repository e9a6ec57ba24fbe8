"""This package is the geometry of a world: bodies, spatial indexes and collision detection."""

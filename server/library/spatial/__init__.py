"""This package has the natives of situated objects: poses, shapes, perception and collisions."""

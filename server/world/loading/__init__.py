"""This package builds a new world: `world_xml` reads a `spec`, and `loader` carries it out."""

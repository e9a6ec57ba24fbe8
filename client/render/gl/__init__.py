"""This package holds the OpenGL resources of a renderer, and draws meshes and the sky."""

"""This package reads the mesh interchange formats glTF, OBJ, PLY and STL, with trimesh."""

"""This package has the data of one frame, and the queries on it. It imports no OpenGL."""

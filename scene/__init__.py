"""This package loads model, image and sound files as plain data. It uses no GL and no network."""

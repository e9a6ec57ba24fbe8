"""This package poses animated models, for all the bodies that share a model at once."""

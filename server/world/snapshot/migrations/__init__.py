"""This package upgrades what an earlier oris stored to the present format."""

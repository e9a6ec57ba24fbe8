"""This package reads a user's device settings, and maps their game controllers to named inputs."""

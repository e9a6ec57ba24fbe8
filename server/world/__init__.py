"""The world as a pure function of its seed and its inputs."""

"""This package wraps GLFW: the window, its input events and the joysticks."""

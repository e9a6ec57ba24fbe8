"""This package is the VR client. Only `runtime` and `actions` use OpenXR; the rest take plain
poses.
"""

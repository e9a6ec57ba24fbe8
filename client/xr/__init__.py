"""This package is the VR client.

Only `runtime` and `actions` call OpenXR. The other modules take plain poses.
"""

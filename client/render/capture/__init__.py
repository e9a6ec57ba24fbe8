"""This package renders screenshots and videos, with no display."""

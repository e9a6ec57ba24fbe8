"""This package turns pictures into scenes. It loads their assets, and makes no GL calls."""

"""Situated objects: where they are, what they perceive and what they touch."""

"""The tests mirror the source's folders. Helpers are imported as `tests.<folder>.<module>`."""

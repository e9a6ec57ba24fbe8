"""This package has the natives that oRis programs call. Each module with a `topic` is found by
`catalog`.
"""

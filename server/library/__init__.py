"""This package has the natives that oRis programs call.

`catalog` finds each module that has a `topic`, here and in `spatial` and `effects`.
"""

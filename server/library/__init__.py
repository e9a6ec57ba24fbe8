"""This package has the natives that oRis programs call.

`catalog` finds each module that has a `topic`, here and in `spatial` and `effects`.

`env.state.spend` charges a native's time, in micro-instructions, and `charge` its memory, in bytes.
The numbers given to them are rough estimates, but changing one may alter digests. A native whose
oRis name starts with `_` is only for the library's own oRis code.
"""

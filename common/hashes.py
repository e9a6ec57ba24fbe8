"""This module has the content hash by which a server and its clients name a file."""

import hashlib


def hash_of(data: bytes) -> str:
    """Returns the SHA-256 of the data, in lower-case hexadecimal."""
    return hashlib.sha256(data).hexdigest()

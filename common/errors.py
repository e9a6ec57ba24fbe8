"""This module has the base of all the errors that oris reports to its users."""

import os

_FIRST_WINSOCK_ERROR = 10_000


class OrisError(Exception):
    """An OrisError is a fault that the user can mend. Its text names the cause."""


def cause_of(error: Exception) -> str:
    """Returns an error's text, without the number and the file name that an `OSError` adds."""
    return str(getattr(error, "strerror", None) or error)


def cause_of_socket_error(error: OSError) -> str:
    """Returns the system's own words, which asyncio and `socket` replace or add to."""
    number = error.errno or 0
    if number and number < _FIRST_WINSOCK_ERROR and not getattr(error, "winerror", None):
        return os.strerror(number)
    # `os.strerror` does not know Windows' codes, but Windows' text is in the error.
    return cause_of(error).partition(" (while attempting")[0].rstrip(". ") or "it hung up"

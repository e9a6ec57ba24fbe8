"""This package is the client of a served world. `connect` gives a `User`, which is its API.

A `User` calls a `Session`, which keeps a `Connection` open and a `Replica` of the world up to date.
None of those needs OpenGL, so bots and tests can use them. The subpackages draw the world and take
input.
"""

from oris.client.entities import Entity
from oris.client.session import OutcomeUnknown
from oris.client.user import User, connect

__all__ = ["Entity", "OutcomeUnknown", "User", "connect"]

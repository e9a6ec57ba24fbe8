"""Joining a served world. Nothing imported here needs OpenGL, so bots and tests can use it."""

from oris.client.entities import Entity
from oris.client.session import OutcomeUnknown
from oris.client.user import User, connect

__all__ = ["Entity", "OutcomeUnknown", "User", "connect"]

"""This package is the authoritative server: it serves a world to its users over WebSockets.

`Server` admits each connection to a `UserSlot`, and a `ConnectionHandler` passes on what it sends.
`ServerLoop` runs the cycles, and `Broadcaster` sends the updates through each user's `Outbox`.
"""

from oris.server.net.server import Server

__all__ = ["Server"]

"""This package is the network protocol: the messages that a server and its clients exchange.

It does no I/O. `client_message.py` shows how a message is declared, `wire.py` encodes and decodes
messages, and `codec/` compresses the pictures that they carry.
"""

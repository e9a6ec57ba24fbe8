"""This package has the plumbing that the client and the server share. It imports nothing else of
oris.
"""

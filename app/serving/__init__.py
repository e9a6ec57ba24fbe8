"""This package serves worlds and relays from the command line, and keeps their state folders."""

"""This package is how worlds and commands reach the operating system: files, clocks, threads and
signals.
"""

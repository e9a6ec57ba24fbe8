"""This package is the way to the operating system: files, clocks, threads and signals."""

"""This module lets `python -m oris` run the command line."""

from oris.cli import main

if __name__ == "__main__":
    main()

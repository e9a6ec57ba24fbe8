"""This package parses the files of `readTable`: CSV in any dialect, and workbooks."""

"""This package answers the workbench's queries. Nothing in it changes the world."""

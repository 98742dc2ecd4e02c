"""Paths, readers for the files that people save, and users' code."""

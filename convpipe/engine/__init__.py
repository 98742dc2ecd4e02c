"""Runs a checked pipeline: cache, workers, publishing and the record."""

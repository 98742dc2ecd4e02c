"""Accuracy jobs."""

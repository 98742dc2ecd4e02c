"""Latency jobs."""

"""Transformers models that generate: load them, run them step by step, and capture them."""

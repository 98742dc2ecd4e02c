"""Generators with past and present tensors: running them, and quantising their weights."""

"""Checks and jobs for generators, which are driven step by step."""

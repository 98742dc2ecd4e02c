"""The inputs of a check's calls: the user's own, and made-up ones."""

"""Find the sizes for which a captured graph holds, from its guards and its structure."""

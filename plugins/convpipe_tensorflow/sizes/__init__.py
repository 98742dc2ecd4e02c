"""Python code that looks at a size which an export leaves open."""

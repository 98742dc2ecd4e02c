"""A TensorFlow graph: its structure, what can be told about it, and how it is stored."""

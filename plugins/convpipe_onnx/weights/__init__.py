"""A model's large tensors, which stay on the disk."""

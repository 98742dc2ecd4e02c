"""The state that a model keeps in buffers and attributes from one call to the next."""

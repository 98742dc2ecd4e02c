"""`bake`: put an image's preprocessing into the model's graph, and check the result."""

"""Image files, and the steps from an image to a model's input."""

"""From a checkpoint, a TorchScript model or a .pt2 file to a model with a signature."""

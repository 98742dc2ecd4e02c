"""Whether the samples of a batch affect each other."""

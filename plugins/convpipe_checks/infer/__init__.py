"""`infer`: a model's outputs for a data set."""

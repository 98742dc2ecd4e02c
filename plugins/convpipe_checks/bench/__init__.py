"""`bench`: the speed of models."""

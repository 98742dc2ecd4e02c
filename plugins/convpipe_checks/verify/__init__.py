"""The calls that are published with a model, and their replay where it is to run."""

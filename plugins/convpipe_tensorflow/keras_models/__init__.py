"""Keras 2, Keras 3, and objects that a class builds and a checkpoint fills."""

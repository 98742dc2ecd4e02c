"""Recognise and read graphs, checkpoints and SavedModels."""

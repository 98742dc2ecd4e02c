"""Five kinds of model, each built from a seed and fitted to plausible data of its own."""

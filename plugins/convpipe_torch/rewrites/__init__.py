"""Replace the calls that converters lack or get wrong, while a model is captured."""

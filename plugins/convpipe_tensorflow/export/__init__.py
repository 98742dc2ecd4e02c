"""Write a graph for inference, as a SavedModel or as ONNX."""

"""Capture a model as a graph, with torch.export or by tracing."""

"""ONNX's own operator tests, converted to IR and judged by their own answers."""

"""The operators of ai.onnx.ml, from scikit-learn and its kin, as plain tensor operations.

Where ONNX's specification is silent, these do what ONNX Runtime does.
"""

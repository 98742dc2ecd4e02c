"""The operations that are known to do nothing but compute."""

from pathlib import Path

from convpipe_tensorflow.graph.graph import Node

_LINES = Path(__file__).with_suffix(".txt").read_text(encoding="utf-8").splitlines()
HARMLESS = frozenset(op for line in _LINES if not line.startswith("#") for op in line.split())


def is_harmless(node: Node) -> bool:
    if node.op == "PrintV2" and "output_stream" in node.attr:
        return not node.attr["output_stream"].s.startswith(b"file:")
    return node.op in HARMLESS

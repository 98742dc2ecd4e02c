"""Refuse graphs that would call Python, touch files or open connections."""

import re

from convpipe import InputError, UnsupportedError
from convpipe_tensorflow.graph.graph import Graph, Node, op_def

_REACHES_OUT = re.compile(
    r"PyFunc|File|^Save|^Restore|Checkpoint|Reader|Dataset|^ImmutableConst|^Debug|Writer$|Rpc"
    r"|^LoadAndRemap|^GenerateVocab|^_?(Host)?(Send|Recv)|^Collective|^RemoteCall|^Abort"
)
_READS_OWN_FILES = re.compile(r"^Restore|^InitializeTableFromTextFile")


def screen(graph: Graph, *, trusted: bool, loading: bool = False) -> None:
    """Check the operations that would run. While `loading`, a model may read its own files."""
    nodes = graph.all_nodes()
    if unknown := {n.op for n in nodes if not op_def(n.op) and n.op not in graph.functions}:
        raise UnsupportedError(
            f"This TensorFlow lacks these operations: {', '.join(sorted(unknown))}. "
            "Cut them off with other inputs or outputs (--input, --output)."
        )
    risky = [n for n in nodes if _reaches_out(n) and not (loading and _READS_OWN_FILES.match(n.op))]
    if risky and not trusted:
        found = ", ".join(f"{node.op} ('{node.name}')" for node in risky[:5])
        raise InputError(
            f"The graph calls Python or touches files: {found}. Cut that off with other inputs "
            "or outputs, or pass --trust-code if you trust the model."
        )


def _reaches_out(node: Node) -> bool:
    if node.op == "PrintV2":
        return bool(node.attr["output_stream"].s.startswith(b"file:"))
    return op_def(node.op) is not None and bool(_REACHES_OUT.search(node.op))

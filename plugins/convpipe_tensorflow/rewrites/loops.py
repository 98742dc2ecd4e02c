"""Make `dynamic_rnn` take every step of its input."""

from convpipe_tensorflow.graph import Graph, Node
from convpipe_tensorflow.rewrites.notes import count

_LOOPS = ({"Enter"}, {"While"}, {"StatelessWhile"})


def run_every_step(graph: Graph) -> str | None:
    """It stops after the batch's longest sequence, and TensorFlow pads its outputs with zeros.

    An ONNX loop does not pad them. The extra steps keep the state and give those zeros.
    """
    consumers = graph.consumers()
    bounds = [
        node
        for node in graph.having("Minimum")
        if _is_longest(graph, graph[node.input[1]])
        and {taker.op for taker, _ in consumers[node.name]} in _LOOPS
    ]
    for node in bounds:
        graph.forward(node, node.input[0])
    return f"Let {count(len(bounds), 'recurrent loop')} take every step." if bounds else None


def _is_longest(graph: Graph, node: Node) -> bool:
    operands = [graph[tensor].op for tensor in node.input[:2]]
    return bool(node.op == "Maximum" and operands == ["Const", "Max"])

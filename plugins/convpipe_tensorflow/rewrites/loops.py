"""Bring loops into a form that converters take."""

from copy import deepcopy
from typing import Any

from convpipe_tensorflow.graph.graph import Graph, Node, data_inputs, node_of, short
from convpipe_tensorflow.rewrites.notes import count

_LOOPS = ({"Enter"}, {"While"}, {"StatelessWhile"})


def run_every_step(graph: Graph) -> str | None:
    """`dynamic_rnn` stops after the longest sequence, and TensorFlow pads its outputs with zeros.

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


def drop_accumulators(graph: Graph) -> None:
    """A loop that was trained collects its inner tensors for the gradient, in its last values."""
    used = {*graph.consumers(), *graph.fetches.values()}
    for loop in map(deepcopy, graph.having("While", "StatelessWhile")):
        body, cond = (deepcopy(graph.functions[loop.attr[k].func.name]) for k in ("body", "cond"))
        for port in reversed(range(len(data_inputs(loop)))):
            if short(f"{loop.name}:{port}") in used or not (idle := _collectors(body)):
                break
            del body.ret[body.signature.output_arg.pop().name]
            for node in [node for node in body.node_def if node.name in idle]:
                body.node_def.remove(node)
            for function in (body, cond):
                function.signature.input_arg.pop()
                function.arg_attr.pop(port, None)
                if "_input_shapes" in function.attr:
                    del function.attr["_input_shapes"]
                graph.functions[function.signature.name] = function
            del loop.input[port], loop.attr["T"].list.type[port]
            del loop.attr["output_shapes"].list.shape[port:]
            loop.ClearField("experimental_type")
            graph.put(loop)


def _collectors(body: Any) -> set[str]:
    """The nodes that take a body's last argument, if all they do is add to that list."""
    chain, ops = {body.signature.input_arg[-1].name}, set()
    while takers := [
        n for n in body.node_def if n.name not in chain and chain & set(map(node_of, n.input))
    ]:
        chain |= {node.name for node in takers}
        ops |= {node.op for node in takers}
    results = [name for name in body.ret if node_of(body.ret[name]) in chain]
    is_alone = results == [body.signature.output_arg[-1].name]
    return chain if is_alone and ops - {"Identity"} == {"TensorListPushBack"} else set()


def _is_longest(graph: Graph, node: Node) -> bool:
    operands = [graph[tensor].op for tensor in node.input[:2]]
    return bool(node.op == "Maximum" and operands == ["Const", "Max"])

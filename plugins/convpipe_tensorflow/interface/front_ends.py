"""Find where decoding and parsing end. No target has them, so a converted model starts there."""

import re
from collections.abc import Mapping

from convpipe_tensorflow.graph.analysis import SHAPE_OPS
from convpipe_tensorflow.graph.graph import Graph, Node, data_inputs, node_of

_FRONT_ENDS = re.compile(
    r"Decode(Wav|Audio|Jpeg|AndCropJpeg|Png|Gif|Bmp|Image|Raw|PaddedRaw|CSV)|AudioSpectrogram|Mfcc"
    r"|AudioMicrofrontend|Parse(Single)?(Sequence)?Example|ParseTensor"
)
BLOCKS = ("While", "StatelessWhile", "If", "StatelessIf", "Case", "StatelessCase")
_COLLECTS = re.compile(r"Tensor(Array|List)(Gather|Concat|Stack|Pack|Read|GetItem)")
_NETWORK = re.compile(r"Conv\dD|DepthwiseConv|(Batch)?MatMul")


def find(graph: Graph) -> dict[str, str]:
    """Each node whose results can be fed in place of a front end, with that one's operation.

    Nothing can be fed inside a loop or a branch, so there it is the node that hands on the result.
    """
    found = {node.name: node.op for node in graph.nodes.values() if _FRONT_ENDS.match(node.op)}
    for block in graph.having(*BLOCKS):
        ops = [node.op for node in Graph({"": block}, graph.functions, 0).all_nodes()]
        if (op := next(filter(_FRONT_ENDS.match, ops), None)) and not any(map(_NETWORK.match, ops)):
            found[block.name] = op
    if not found:
        return found
    takers: dict[str, list[Node]] = {}
    for node in graph.nodes.values():
        for tensor in data_inputs(node) if node.op not in SHAPE_OPS else []:
            takers.setdefault(node_of(tensor), []).append(node)
    depths = nesting(graph)
    for name, op in list(found.items()):
        if depths[name] or graph[name].op in BLOCKS:
            found |= dict.fromkeys(_ways_out(graph, name, takers, depths), op)
    return found


def nesting(graph: Graph) -> dict[str, int]:
    """For each node, how many loops and branches of TensorFlow 1 lie around its results."""
    if not graph.having("Switch", "RefSwitch"):
        return dict.fromkeys(graph.nodes, 0)
    depths: dict[str, int] = {}
    started, pending = set(), list(graph.nodes)
    while pending:
        node = graph.nodes[name := pending[-1]]
        before = [node_of(t) for t in node.input if not graph[t].op.endswith("NextIteration")]
        if name not in started:
            started.add(name)
            pending += (other for other in before if other not in started)
        elif pending.pop() not in depths:
            around = max((depths.get(other, 0) for other in before), default=0)
            depths[name] = max(around + _step(graph, node), 0)
    return depths


def _step(graph: Graph, node: Node) -> int:
    op = node.op.removeprefix("Ref")
    if op == "Switch":
        return int(graph[node.input[1]].op != "LoopCond")
    if op == "Merge":
        return -int(not any(graph[t].op.endswith("NextIteration") for t in node.input))
    return {"Enter": 1, "Exit": -1}.get(op, 0)


def _ways_out(
    graph: Graph, start: str, takers: Mapping[str, list[Node]], depths: Mapping[str, int]
) -> list[str]:
    """There is none if the network itself runs in there, since it would be cut away too."""
    seen, exits, pending = set(), [], [graph[start]]
    while pending:
        if (node := pending.pop()).name in seen:
            continue
        seen.add(node.name)
        if not depths[node.name]:
            exits.append(node.name)
        elif _NETWORK.match(node.op):
            return []
        else:
            pending += takers.get(node.name, [])
    after = [node for name in exits for node in takers.get(name, [])]
    after += [later for n in after if n.op == "Identity" for later in takers.get(n.name, [])]
    return [*exits, *(node.name for node in after if _COLLECTS.match(node.op))]

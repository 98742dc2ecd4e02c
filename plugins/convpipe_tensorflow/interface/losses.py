"""Find where a graph compares its predictions with labels, and what it feeds into that."""

import re
from functools import partial

import tensorflow as tf

from convpipe_tensorflow.graph.analysis import declared_shape
from convpipe_tensorflow.graph.graph import Graph, Node, control_inputs, data_inputs, node_of
from convpipe_tensorflow.interface import critics
from convpipe_tensorflow.interface.roles import NodeRoles

_FUSED = re.compile(r".*CrossEntropy|CTCLoss|InTopK")
_DISTANCES = ("Square", "Abs", "L2Loss", "Pow", "Softplus")
_REDUCTIONS = ("Sum", "Mean", "L2Loss")
_REARRANGES = ("Identity", "Cast", "Reshape", "Squeeze", "ExpandDims", "Transpose", "CheckNumerics")
ARITHMETIC = (
    *("Identity", "Reshape", "Squeeze", "ExpandDims", "Transpose", "Cast", "Tanh", "Exp", "Round"),
    *("Add", "AddV2", "Sub", "Mul", "RealDiv", "Maximum", "Minimum", "ClipByValue", "Greater"),
)
_WITH_A_CONSTANT = ("Add", "AddV2", "Sub", "Maximum", "Minimum", "ClipByValue")


def judged(roles: NodeRoles) -> set[str]:
    """The nodes that depend on labels, or on a comparison with them: losses and metrics."""
    graph = roles.graph
    first = (graph[name] for name in roles.layers)
    fed = {
        source
        for node in first
        for tensor in data_inputs(node)
        if node_of(tensor) not in roles.learned
        for source in roles.sources_of(tensor)
    }
    pairs = {n.name: other for n in graph.nodes.values() if (other := _compared_with(roles, n))}
    clear = [name for name in pairs if _is_clearly_a_loss(roles, graph[name])]
    # Failing that, take any operation that brings in data which the model itself never sees.
    unseen = [name for name in pairs if roles.sources_of(pairs[name]) - fed]
    if clear:
        known = graph.upstream(clear, control=False) | roles.downstream(clear)
        unseen = [name for name in unseen if name not in known and _has_gradient(roles, name)]
    comparisons = [name for name in (*clear, *unseen) if _ends_in_a_figure(roles, name)]
    labels = {source for name in comparisons for source in roles.sources_of(pairs[name])} - fed
    # A difference between two passes is a loss if it holds labels and a target, as for a Q-network,
    # or if there is no other loss, as with triplets.
    differences = _between_passes(roles)
    labelled = [name for name in differences if roles.sources[name] - fed]
    labelled = [name for name in labelled if _has_a_target(roles, graph[name])]
    labels |= {source for name in labelled for source in roles.sources[name]} - fed
    fused = [name for name in roles.learned if _FUSED.match(graph[name].op)]
    judges = critics.entrances(roles, partial(is_figure, roles))
    comparisons += labelled if comparisons or fused or judges else differences
    for source in {source for name in comparisons for source in roles.sources[name]} - fed:
        # An index that picks from the finished prediction, such as an action taken, is a label too.
        reached = (name for name, sources in roles.sources.items() if source in sources)
        picks = tf.as_dtype(graph.dtype(source)).is_integer or _is_one_hot(roles, source)
        if picks and not any(map(roles.is_heavy, reached)):
            labels.add(source)
    tainted = [name for name, sources in roles.sources.items() if sources & labels]
    return roles.downstream([*comparisons, *tainted, *fused, *judges])


def predictions(roles: NodeRoles, losses: set[str]) -> list[str]:
    """The model's tensors that the losses take, before any step that serves only the loss."""
    graph = roles.graph
    entering = [
        (tensor, _adds_terms(roles, node, losses))
        for node in graph.nodes.values()
        if node.name in losses
        for tensor in data_inputs(node)
        if node_of(tensor) in roles.learned and node_of(tensor) not in losses
    ]
    # What is added to a finished loss is one more term of it, such as a penalty.
    compared = [t for t, is_term in entering if not is_term and not is_figure(roles, graph[t])]
    tensors = compared or [tensor for tensor, _ in entering]
    found = list(dict.fromkeys(_peeled(roles, tensor, losses) for tensor in tensors))
    derived = {name for tensor in found for name in made_from(roles, tensor, losses)}
    return [tensor for tensor in found if node_of(tensor) not in derived]


def made_from(roles: NodeRoles, tensor: str, losses: set[str]) -> set[str]:
    """The nodes that are computed from a tensor with no further layer."""
    seen: set[str] = set()
    pending = [node.name for node in roles.takers(node_of(tensor)) if tensor in node.input]
    while pending:
        name = pending.pop()
        if name not in seen and name not in losses and name not in roles.layers:
            seen.add(name)
            pending += (node.name for node in roles.takers(name))
    return seen


def is_figure(roles: NodeRoles, node: Node) -> bool:
    """Whether it sums up a whole batch, as a loss or a statistic does."""
    graph = roles.graph
    while node.op in (*ARITHMETIC, "AddN", "Neg", "Sqrt", "Log", "DivNoNan"):
        made = [graph[t] for t in data_inputs(node) if node_of(t) in roles.sources]
        if not made:
            return False
        node = made[0]
    if node.op in ("Sum", "Mean", "Max", "Min"):
        axes = graph[node.input[1]]
        return bool(axes.op != "Const" or 0 in tf.make_ndarray(axes.attr["value"].tensor).ravel())
    return bool(node.op == "L2Loss")


def _has_a_target(roles: NodeRoles, difference: Node) -> bool:
    """Whether just one side is held still: by a StopGradient, or by untrained weights."""
    graph, sides = roles.graph, difference.input[:2]
    if sum(graph[_before_rearranging(graph, side)].op == "StopGradient" for side in sides) == 1:
        return True
    return sum(roles.weights_behind([side]) <= roles.trained for side in sides) == 1


def _is_one_hot(roles: NodeRoles, source: str) -> bool:
    """Whether it only picks, as in `sum(scores * chosen, axis=1)`."""
    products = roles.takers(node_of(source))
    sums = [node for product in products for node in roles.takers(product.name)]
    is_picking = {node.op for node in products} == {"Mul"} and {n.op for n in sums} == {"Sum"}
    is_matrix = (declared_shape(roles.graph[source]).rank or 2) == 2
    return is_picking and is_matrix and not any(is_figure(roles, node) for node in sums)


def _adds_terms(roles: NodeRoles, node: Node, losses: set[str]) -> bool:
    operands = map(node_of, data_inputs(node))
    takes_a_loss = any(name in losses and name in roles.learned for name in operands)
    return takes_a_loss and node.op in ("Add", "AddV2", "AddN", "Sub")


def _compared_with(roles: NodeRoles, node: Node) -> str | None:
    """The operand that holds plain data, where the other one holds what the model made."""
    compares = ("Sub", "SquaredDifference", "Mul", "Equal", "NotEqual", "Add", "AddV2")
    takes_learned = any(node_of(tensor) in roles.learned for tensor in data_inputs(node))
    if node.name not in roles.learned or not takes_learned:
        return None
    if node.op not in compares and not _FUSED.match(node.op):
        return None
    if node.op.startswith("Add") and not any(roles.graph[t].op == "Neg" for t in node.input[:2]):
        return None
    plain = (
        t for t in data_inputs(node) if node_of(t) not in roles.learned and roles.sources_of(t)
    )
    return next(plain, None)


def _is_clearly_a_loss(roles: NodeRoles, node: Node) -> bool:
    graph = roles.graph
    if node.op == "Mul":
        made = next(t for t in data_inputs(node) if node_of(t) in roles.learned)
        after = [n for taker in roles.takers(node.name) for n in roles.takers(taker.name)]
        is_logistic = any(graph[t].op in ("Log1p", "Log") for n in after for t in data_inputs(n))
        return is_logistic or graph[_before_rearranging(graph, made)].op in ("Log", "LogSoftmax")
    if node.op in ("Sub", "Add", "AddV2"):
        return _is_measured(roles, node.name, depth=3)
    return True


def _is_measured(roles: NodeRoles, name: str, depth: int) -> bool:
    """Whether a difference goes on into a distance."""
    for node in roles.takers(name):
        if node.op in _DISTANCES or (node.op == "Mul" and node.input[0] == node.input[1]):
            return True
        passes = node.op in (*_REARRANGES, "Mul", "RealDiv", "StridedSlice", "Slice")
        if depth and passes and _is_measured(roles, node.name, depth - 1):
            return True
    return False


def _ends_in_a_figure(roles: NodeRoles, name: str) -> bool:
    """Whether no layer follows, and what does follow sums over the data."""
    graph, after = roles.graph, roles.downstream([name])
    if any(roles.is_heavy(later) and "Gather" not in graph[later].op for later in after):
        return False
    summed = any(graph[later].op in _REDUCTIONS or _FUSED.match(graph[later].op) for later in after)
    return summed or _has_gradient(roles, name)


def _has_gradient(roles: NodeRoles, name: str) -> bool:
    takers = (node for tensor in roles.graph[name].input for node, _ in roles.consumers[tensor])
    return any(node.name in roles.machinery for node in takers)


def _between_passes(roles: NodeRoles) -> list[str]:
    """The distances, in a training graph, between what networks made of different data."""

    def is_one(node: Node) -> bool:
        first, second = (roles.sources_of(tensor) for tensor in node.input[:2])
        if first == second:
            return False
        is_made = all(node_of(tensor) in roles.learned for tensor in node.input[:2])
        return is_made and _is_clearly_a_loss(roles, node) and _ends_in_a_figure(roles, node.name)

    nodes = roles.graph.having("Sub", "SquaredDifference") if roles.is_training else []
    return [node.name for node in nodes if node.name in roles.learned and is_one(node)]


def _peeled(roles: NodeRoles, tensor: str, losses: set[str]) -> str:
    graph = roles.graph
    unreshaped = tensor = _before_checks(roles, tensor)
    while _may_flatten(graph, unreshaped) and _serves_only(roles, unreshaped, tensor, losses):
        unreshaped = graph[unreshaped].input[0]
    source = _before_rearranging(graph, tensor)
    if graph[source].op == "LogSoftmax":
        return str(graph[source].input[0])
    if graph[source].op == "Square":
        return str(graph[source].input[0])
    if graph[source].op != "Log":
        fused = any(_FUSED.match(node.op) for node, _ in roles.consumers[tensor])
        return str(unreshaped) if fused else tensor
    # Before a logarithm come clipping, an epsilon, 1 - p, and p / sum(p) or p / (1 - p).
    tensor = graph[source].input[0]
    while True:
        node = graph[tensor]
        made = [t for t in data_inputs(node) if node_of(t) in roles.learned]
        if node.op in _WITH_A_CONSTANT and len(made) == 1 and node.name not in roles.layers:
            tensor = made[0]
        elif node.op in ("RealDiv", "Div") and node.input[0] in graph[node.input[1]].input:
            tensor = node.input[0]
        else:
            return str(tensor)


def _before_checks(roles: NodeRoles, tensor: str) -> str:
    """A loss may let a prediction wait until its shape is compared with that of the labels."""
    earlier = tensor
    while roles.graph[earlier].op == "Identity":
        checked = roles.needed_sources(control_inputs(roles.graph[earlier]))
        earlier = roles.graph[earlier].input[0]
        if checked and set(checked).difference(roles.needed_sources([earlier])):
            tensor = earlier
    return tensor


def _may_flatten(graph: Graph, tensor: str) -> bool:
    """A loss takes a matrix, so a reshape to more axes is the model's own."""
    node = graph[tensor]
    if node.op != "Reshape":
        return node.op in _REARRANGES[1:]
    target = graph[node.input[1]]
    if target.op == "Const":
        return bool(declared_shape(target).num_elements() <= 2)
    return target.op != "Pack" or len(data_inputs(target)) <= 2


def _serves_only(roles: NodeRoles, tensor: str, entering: str, losses: set[str]) -> bool:
    takers = roles.takers(node_of(tensor))
    return all(node.name in losses for node in takers) if tensor == entering else len(takers) == 1


def _before_rearranging(graph: Graph, tensor: str) -> str:
    return graph.behind(tensor, *_REARRANGES, "Neg")

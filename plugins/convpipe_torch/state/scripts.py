"""Turn a TorchScript model that changes its attributes into a function that changes none."""

from collections.abc import Sequence
from typing import Any

import torch

from convpipe import UnsupportedError
from convpipe_torch.state import attributes

_TO_NUMBER = {"IntType": "aten::Int", "FloatType": "aten::Float", "BoolType": "aten::Bool"}


def as_function(model: Any, paths: Sequence[str]) -> Any:
    """It takes the attributes' values and then `forward`'s arguments, and gives the answer and
    their new values. A number goes in and out as a tensor, or a trace would bake it in.
    """
    frozen = torch.jit.freeze(model, preserved_attrs=list(paths), optimize_numerics=False)
    graph = frozen.graph.copy()
    this, *arguments = graph.inputs()
    kinds = {path: _declared_type(model, path) for path in paths}
    with graph.insert_point_guard(next(graph.nodes())):
        values = {path: _add_input(graph, kinds[path]) for path in paths}
    for argument in arguments:  # Move them behind the state.
        argument.replaceAllUsesWith(graph.addInput().copyMetadata(argument))
        graph.eraseInput(1)
    _Threading(model, graph, this, kinds).through(graph.block(), values)

    results = [*graph.outputs(), *(_as_result(graph, values[path]) for path in paths)]
    packed = graph.insertNode(graph.create("prim::TupleConstruct", results)).output()
    graph.eraseOutput(0)
    graph.registerOutput(packed.setType(torch._C.TupleType([value.type() for value in results])))
    torch._C._jit_pass_dce(graph)
    if this.uses():
        raise UnsupportedError(
            "The model passes on a module that holds state, so that state cannot be made explicit. "
            "Make it an argument and a result of `forward`."
        )
    graph.eraseInput(0)
    torch._C._jit_pass_peephole(graph, False)
    torch._C._jit_pass_constant_propagation(graph)
    function = torch._C._create_function_from_graph("__torch__.with_explicit_state", graph)
    # What torch.export calls in its place. It then sees each operation, and needs no Python source.
    function._torchdynamo_inline = lambda *given: torch._C._jit_interpret_graph(graph, given)
    return function


class _Threading:
    """Replaces each read of an attribute by the value that was last assigned to it."""

    def __init__(self, model: Any, graph: Any, this: Any, kinds: dict[str, Any]) -> None:
        self.model, self.graph, self.kinds = model, graph, kinds
        self.modules = {this.unique(): ""}

    def through(self, block: Any, values: dict[str, Any]) -> None:
        for node in list(block.nodes()):
            if node.kind() in ("prim::GetAttr", "prim::SetAttr"):
                self._access(node, values)
            elif node.kind() in ("prim::If", "prim::Loop"):
                self._control_flow(node, values)

    def _access(self, node: Any, values: dict[str, Any]) -> None:
        if (prefix := self.modules.get(node.inputsAt(0).unique())) is None:
            return
        path = prefix + node.s("name")
        if node.kind() == "prim::SetAttr":
            # What is no state has settled, or reaches no output.
            if path in self.kinds:
                values[path] = node.inputsAt(1)
        elif path in self.kinds:
            node.output().replaceAllUsesWith(values[path])
        elif isinstance(value := attributes.read(self.model, path), torch.jit.ScriptModule):
            self.modules[node.output().unique()] = f"{path}."
            return
        else:
            with self.graph.insert_point_guard(node):
                value = value.detach().clone() if torch.is_tensor(value) else value
                node.output().replaceAllUsesWith(self.graph.insertConstant(value))
        node.destroy()

    def _control_flow(self, node: Any, values: dict[str, Any]) -> None:
        blocks = list(node.blocks())
        names = {one.s("name") for block in blocks for one in block.findAllNodes("prim::SetAttr")}
        assigned = [path for path in self.kinds if path.rpartition(".")[2] in names]
        for block in blocks:
            inside = dict(values)
            for path in assigned if node.kind() == "prim::Loop" else ():
                node.addInput(values[path])
                inside[path] = block.addInputToBlock().setType(self.kinds[path])
            self.through(block, inside)
            for path in assigned:
                block.registerOutput(inside[path])
        for path in assigned:
            values[path] = node.addOutput().setType(self.kinds[path])


def _declared_type(model: Any, path: str) -> Any:
    """As the value's own, since an optional one is set by now."""
    value = attributes.read(model, path)
    if torch.is_tensor(value):
        return torch._C.TensorType.get()
    if isinstance(value, tuple):
        return torch._C.TupleType([torch._C.TensorType.get()] * len(value))
    if isinstance(value, list):
        return torch._C.ListType.ofTensors()
    return torch._C._jit_try_infer_type(value).type()


def _add_input(graph: Any, kind: Any) -> Any:
    if cast := _TO_NUMBER.get(kind.kind()):
        return graph.insertNode(graph.create(cast, [graph.addInput()])).output().setType(kind)
    return graph.addInput().setType(kind)


def _as_result(graph: Any, value: Any) -> Any:
    if value.type().kind() not in _TO_NUMBER:
        return value
    return graph.insertNode(graph.create("prim::NumToTensor", [value])).output()

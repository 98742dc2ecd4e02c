"""Where an operation or an error is in a torch model: its layer, and its line of code."""

import re
import traceback
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import torch

from convpipe import ExportedProgram, TorchScript
from convpipe_torch import programs

_NOT_THE_MODEL = (Path(torch.__file__).parent, Path(__file__).parents[1])


def shorten_stack_traces(program: Any) -> None:
    """Keep just the model's own line of each node: a whole trace holds paths of this machine."""
    for node in _fx_nodes(program):
        frames = re.findall(r'File "(.+?)", line (\d+)', node.meta.pop("stack_trace", None) or "")
        if line := _last_own_line(frames):
            node.meta["stack_trace"] = line


def line_of(error: BaseException) -> str:
    """The model's line that an error came through, as " (at FILE:LINE)", if there is one."""
    frames = traceback.extract_tb(error.__traceback__)
    in_forward = next((i for i, frame in enumerate(frames) if frame.name == "forward"), len(frames))
    line = _last_own_line((frame.filename, frame.lineno) for frame in frames[in_forward:])
    return f" (at {line})" if line else ""


def locate(model: ExportedProgram | TorchScript, operations: Sequence[str]) -> dict[str, list[str]]:
    if isinstance(model, TorchScript):
        nodes = _script_nodes(programs.read(model).inlined_graph)
        return _matching(operations, [(node.kind(), _script_place(node)) for node in nodes])
    program = programs.read(model)
    found = _matching(operations, whole := _fx_places(program))
    if all(found.values()):
        return found
    # A converter takes operations apart first, and may name one of the parts.
    parts = _matching(operations, _fx_places(program.run_decompositions()))
    kin = {k: [at for name, at in whole if at and f"_{_bare(k)[-1]}." in name] for k in operations}
    return {kind: found[kind] or parts[kind] or kin[kind] for kind in operations}


def _matching(operations: Sequence[str], nodes: list[tuple[str, str]]) -> dict[str, list[str]]:
    return {
        kind: [place for name, place in nodes if place and _bare(name) == _bare(kind)]
        for kind in operations
    }


def _bare(operation: str) -> list[str]:
    """`aten::add` and `aten.add.Tensor` are the same."""
    return re.split(r"::|\.", operation)[:2]


def _last_own_line(frames: Iterable[tuple[str, object]]) -> str | None:
    own = [
        f"{Path(file).name}:{number}"
        for file, number in frames
        if file.endswith(".py") and not any(map(Path(file).is_relative_to, _NOT_THE_MODEL))
    ]
    return own[-1] if own else None


def _fx_nodes(program: Any) -> list[Any]:
    graphs = (
        m.graph for m in program.graph_module.modules() if isinstance(m, torch.fx.GraphModule)
    )
    return [node for graph in graphs for node in graph.nodes]


def _fx_places(program: Any) -> list[tuple[str, str]]:
    found = []
    for node in _fx_nodes(program):
        modules = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
        # Decomposing gives a node that had no line a whole trace, of this very call.
        line = re.fullmatch(r".+:\d+", node.meta.get("stack_trace") or "")
        parts = (_layer(modules[-1].split(".") if modules else []), line and line[0])
        found.append((str(node.target), " at ".join(filter(None, parts))))
    return found


def _script_nodes(block: Any) -> list[Any]:
    inner = (
        inner for node in block.nodes() for body in node.blocks() for inner in _script_nodes(body)
    )
    return [*block.nodes(), *inner]


def _script_place(node: Any) -> str:
    return _layer(re.findall(r"(\w+)\(\w*\)", node.getModuleHierarchy())) or "the model's forward"


def _layer(path: list[str]) -> str:
    """Without the wrappers that convpipe puts around a model."""
    name = ".".join(path).removeprefix("unguarded.")
    return f"the layer {name.removeprefix('model.')}" if name not in ("", "model") else ""

"""Print the reference of hooks, stages and the plugin API, from the code."""

import ast
import inspect
import re
import textwrap
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any

import convpipe
from convpipe import testing
from convpipe.cli.plugins import describe
from convpipe.registry import audit
from convpipe.registry.plugins import Registry
from convpipe.sdk import hooks


def signature(name: str, function: Any) -> str:
    text = re.sub(r"\b(?:[a-z_]+\.)+(?=[A-Z])", "", str(inspect.signature(function)))
    text = re.sub(r"(: |-> )'([^']*)'", r"\1\2", text)
    return name + re.sub(r"^\(self(, )?", "(", text)


def entry(name: str, function: Any, level: str = "###") -> Iterator[str]:
    yield f"{level} `{name}`\n\n```python\n{signature(name, function)}\n```"
    yield inspect.getdoc(function) or ""


def fields(kind: type) -> Iterator[str]:
    """Annotated attributes, each with the string that follows it."""
    body = ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0].body  # type: ignore[attr-defined]
    for node, following in pairwise([*body, None]):
        if isinstance(node, ast.AnnAssign) and not (name := ast.unparse(node.target)).startswith(
            "_"
        ):
            doc = ast.literal_eval(following.value) if isinstance(following, ast.Expr) else ""
            yield f"- `{name}: {ast.unparse(node.annotation)}` {' '.join(doc.split())}".rstrip()


def members(kind: type) -> Iterator[str]:
    """Its own, and those of its private bases."""
    for base in (b for b in reversed(kind.__mro__) if b is kind or b.__name__.startswith("_")):
        yield from fields(base)
        for name, value in vars(base).items():
            if inspect.isfunction(value) and not name.startswith("_") and value.__doc__:
                yield f"- `{signature(name, value)}` {' '.join(value.__doc__.split())}"
            elif isinstance(value, property | cached_property) and name[0] != "_" and value.__doc__:
                yield f"- `{name}` {' '.join(value.__doc__.split())}"


def api(module: Any) -> Iterator[str]:
    for name in module.__all__:
        value = getattr(module, name)
        if inspect.isclass(value) and value.__module__.startswith("convpipe"):
            yield from (f"### `{name}`", inspect.getdoc(value) or "", "\n".join(members(value)))
        elif inspect.isfunction(value):
            yield from entry(name, value)


def stages() -> Iterator[str]:
    registry = Registry()
    for stage in registry.listed():
        if registry.owners[stage.name].project == "convpipe":
            facts = describe(stage, registry)
            yield f"### `{stage.name}`"
            yield facts["doc"]
            yield f"This {'flow' if stage.is_flow else 'stage'} gives `{facts['returns']}`."
            cells = (
                [o["name"], o["type"].replace("|", "or"), o["default"]] for o in facts["options"]
            )
            rows = (f"| `{name}` | {kind} | {default} |" for name, kind, default in cells)
            yield "\n".join(["| Option | Type | Default |", "|---|---|---|", *rows])


def page() -> Iterator[str]:
    yield "# Reference\n\n`make reference` writes this page from the code."
    yield "## Hooks"
    for name in audit.HOOKS:
        yield from entry(name, getattr(hooks, name))
    yield "## Stages"
    yield from stages()
    yield "## `convpipe`"
    yield from api(convpipe)
    yield "## `convpipe.results`"
    yield from api(convpipe.results)
    yield "## `convpipe.testing`"
    yield from api(testing)


if __name__ == "__main__":
    print("\n\n".join(filter(None, page())))

"""Whoever calls the API can name the types that it takes and gives."""

import ast
import inspect
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import convpipe
from convpipe import results, testing
from convpipe.sdk import hooks

PUBLIC = [(module, name) for module in (convpipe, results, testing) for name in module.__all__]


def own_types():
    """The classes and the type aliases that the core defines."""
    for file in Path(convpipe.__file__).parent.rglob("*.py"):
        for node in ast.parse(file.read_text(encoding="utf-8")).body:
            if isinstance(node, ast.ClassDef):
                yield node.name
            elif isinstance(node, ast.AnnAssign) and ast.unparse(node.annotation) == "TypeAlias":
                yield node.target.id


def annotations(node):
    if isinstance(node, ast.FunctionDef):
        if not node.name.startswith("_") or node.name in ("__init__", "__call__"):
            arguments = (part for part in ast.walk(node.args) if isinstance(part, ast.arg))
            yield from (node.returns, *(argument.annotation for argument in arguments))
    elif isinstance(node, ast.AnnAssign) and not node.target.id.startswith("_"):
        yield node.annotation
    elif isinstance(node, ast.ClassDef):
        yield from (found for member in node.body for found in annotations(member))


def names_in(value):
    for part in getattr(value, "__mro__", [value]):
        if part.__module__.startswith("convpipe"):
            definition = ast.parse(textwrap.dedent(inspect.getsource(part))).body[0]
            for annotation in filter(None, annotations(definition)):
                unquoted = ast.unparse(annotation).replace("'", "")
                yield from re.findall(r"(?<![.\w])\w+", unquoted)


def test_every_type_in_a_public_signature_is_exported():
    private = set(own_types()) - {name for _, name in PUBLIC}
    values = [*(getattr(*place) for place in PUBLIC)]
    values += [value for name, value in vars(hooks).items() if name.startswith("convpipe_")]
    defined = [value for value in values if inspect.isclass(value) or inspect.isfunction(value)]
    assert {(v.__name__, name) for v in defined for name in names_in(v) if name in private} == set()


def test_importing_convpipe_leaves_the_slow_libraries_alone():
    code = "import convpipe, sys; print({'numpy', 'networkx', 'jinja2'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"

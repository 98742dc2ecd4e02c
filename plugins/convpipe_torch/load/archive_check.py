"""Look through a TorchScript or .pt2 archive before torch opens it.

torch.export.load unpickles freely, evaluates expressions, and writes names into Python code.
So a .pt2 file passes only if each of its parts is known to be plain data.
"""

import ast
import contextlib
import io
import json
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from convpipe import InputError
from convpipe_torch.load import operator_packages

_TOUCHES_FILES = re.compile(
    rb"\b(?:torch|aten)\s*\.\s*(save|from_file)\b"
    rb"|\.\s*(read_file|write_file|\w+_from_file)\b"  # torchvision brings these along.
)
_PLAIN_ENTRY = re.compile(
    r"data/(weights/weight|constants/tensor)_\d+|archive_(format|version)|byteorder"
    r"|\.data/\w+|extra/[\w.-]+"
)
_OPERATION = re.compile(
    rf"(torch\.ops\.(aten|prims|higher_order|{'|'.join(operator_packages.TRUSTED)})"
    r"\.(?!from_file|save)\w+(\.\w+)?|torch\.sym_\w+"
    r"|math\.[a-z]+|_operator\.(getitem|add|sub|mul|neg|pos|pow|mod|floordiv|truediv|and_|or_"
    r"|eq|ne|lt|le|gt|ge|lshift|rshift))"
)
_FUNCTIONS = re.compile(r"[A-Z][A-Za-z]*|max|min|abs|floor|ceiling|size|stride|storage_offset")
_CONTAINERS = re.compile(r"builtins\.(tuple|list|dict)|collections\.(OrderedDict|namedtuple)")


def refuse_code(path: Path, kind: str) -> None:
    with zipfile.ZipFile(path) as archive:
        found = next((_in_script if kind == "script" else _in_program)(archive), None)
    if found:
        raise InputError(
            f"{path.name} may run code or touch files when it is opened: it holds {found}. "
            "If you trust its author, pass --trust-code."
        )


def _in_script(archive: zipfile.ZipFile) -> Iterator[str]:
    for entry in archive.infolist():
        if entry.filename.endswith(".py") and (m := _TOUCHES_FILES.search(archive.read(entry))):
            yield f"a call of torch.{m[1].decode()}" if m[1] else f"a call of {m[2].decode()}"


def _in_program(archive: zipfile.ZipFile) -> Iterator[str]:
    for entry in archive.infolist():
        name = entry.filename.partition("/")[2]
        try:
            if re.fullmatch(r"data/sample_inputs/\w+\.pt", name):
                if data := archive.read(entry):
                    torch.load(io.BytesIO(data), map_location="cpu", weights_only=True)
            elif re.fullmatch(r"(models/\w+|data/(weights|constants)/\w+_config)\.json", name):
                yield from _in_json(json.loads(archive.read(entry)), "")
            elif not _PLAIN_ENTRY.fullmatch(name):
                yield entry.filename
        except Exception:
            yield f"more than plain data in {name}"


def _in_json(value: Any, key: str) -> Iterator[str]:
    if key == "use_pickle" and value:
        yield "a pickled object"
    elif isinstance(value, dict):
        for name, part in value.items():
            yield from _in_json(name, "expr_str" if key == "range_constraints" else "")
            yield from _in_json(part, name) if name != "metadata" else ()
    elif isinstance(value, list):
        for part in value:
            yield from _in_json(part, key)
    elif isinstance(value, str):
        if key in ("in_spec", "out_spec", "context"):
            with contextlib.suppress(ValueError):
                yield from _in_json(json.loads(value), "")
                return
        if not _is_plain(value, key):
            yield repr(value[:80])


def _is_plain(text: str, key: str) -> bool:
    if key in ("expr_str", "guards_code"):
        return all(map(_is_arithmetic, ast.walk(ast.parse(text, mode="eval"))))
    if key in ("target", "as_operator"):
        return bool(_OPERATION.fullmatch(text))
    if key == "type" and "." in text:
        return bool(_CONTAINERS.fullmatch(text))
    words = key in ("as_string", "as_strings")
    return bool(re.fullmatch(r"[^\\\"\n]*" if words else r"[\w.+@ -]*", text))


def _is_arithmetic(node: ast.AST) -> bool:
    if isinstance(node, ast.Name):
        return bool(_FUNCTIONS.fullmatch(node.id) or re.fullmatch(r"[suz]f?\d+|(int_)?oo", node.id))
    if isinstance(node, ast.Attribute):
        return node.attr in ("size", "stride", "storage_offset")
    if isinstance(node, ast.Constant):  # sympy evaluates any text that a function is given.
        return not isinstance(node.value, str) or bool(re.fullmatch(r"[\w.+-]*", node.value))
    plain = (ast.Expression, ast.Call, ast.keyword, ast.Subscript, ast.Load, ast.Tuple)
    sums = (ast.BinOp, ast.UnaryOp, ast.BoolOp, ast.Compare)
    return isinstance(node, (*plain, *sums, ast.operator, ast.unaryop, ast.boolop, ast.cmpop))

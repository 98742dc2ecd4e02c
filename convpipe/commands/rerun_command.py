"""The command, or the Python call, that repeats a run with the seed that it had."""

import os
import shlex
from collections.abc import Mapping, Sequence
from typing import Any


def command(arguments: Sequence[str], seed: int) -> str:
    end = arguments.index("--") if "--" in arguments else len(arguments)
    kept, words = [], iter(arguments[:end])
    for word in words:
        if word == "--seed":
            next(words, None)
        elif not word.startswith("--seed="):
            kept.append(word)
    return shlex.join(["convpipe", *kept, "--seed", str(seed), *arguments[end:]])


def call(function: str, arguments: Mapping[str, Any], seed: int) -> str:
    """The first argument goes by position. A live object stands as its argument's name."""
    usual = {"trust_code": False, "cache": True, "validate": True, "diagnose": True}
    (first, subject), *others = {**arguments, "seed": seed}.items()
    named = (f"{n}={_source(n, value)}" for n, value in others if value is not usual.get(n))
    return f"convpipe.{function}({', '.join([_source(first, subject), *named])})"


def _source(name: str, value: Any) -> str:
    try:
        return repr(_literal(value))
    except (TypeError, RecursionError):
        return name


def _literal(value: Any) -> Any:
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Mapping):
        return {_literal(key): _literal(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return (list if isinstance(value, list) else tuple)(map(_literal, value))
    return os.fspath(value)

"""One argument of a stage: an artifact, which is an edge of the DAG, or an option."""

import glob
import inspect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Self, TypeAlias, TypeVar, Union, get_args, get_origin

from pydantic import TypeAdapter, ValidationError

from convpipe.errors import suggest
from convpipe.files.paths import Companions, is_name, require
from convpipe.sdk.artifacts import Artifact, Model

T = TypeVar("T")

Target = Annotated[str, "a type of model"]
"""An option that names a type of model to convert to. `check` knows which there are."""


def _any_files(path: Path) -> list[Path]:
    """The loader knows a model's files. Here it is enough that the path, or prefix, has some."""
    is_prefix = path.name and any(path.parent.glob(glob.escape(path.name) + "[.-]*"))
    if not is_prefix and not is_name(path):
        require(path)
    return []


MODEL_FILES = Companions(_any_files)
ModelPath: TypeAlias = Annotated[Path, MODEL_FILES]
"""An option that names a model: a file, a folder, a checkpoint's prefix, or `hf:NAME`."""


@dataclass(frozen=True)
class Parameter:
    name: str
    annotation: Any
    default: Any

    @classmethod
    def declared(cls, parameter: inspect.Parameter, annotation: Any) -> Self:
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"'{parameter}' cannot be set by name")
        if annotation is None:
            raise TypeError(f"'{parameter.name}' has no type annotation")
        return cls(parameter.name, annotation, parameter.default)

    @property
    def required(self) -> bool:
        return self.default is inspect.Parameter.empty

    @cached_property
    def accepts(self) -> tuple[type[Artifact], ...]:
        """The artifact types that it takes. An option takes none."""
        return artifact_types(self.annotation)

    @cached_property
    def many(self) -> bool:
        """Whether it takes a list."""
        return any(get_origin(part) in (list, Sequence) for part in _choices(self.annotation))

    @property
    def is_plain_edge(self) -> bool:
        """Whether its annotation has nothing but artifact types, None and lists."""
        parts = (get_origin(part) or part for part in _parts(self.annotation))
        return all(
            part in (*self.accepts, NoneType, list, Sequence, Union, UnionType) for part in parts
        )

    @property
    def optional(self) -> bool:
        return NoneType in _choices(self.annotation)

    @property
    def runs_any_model(self) -> bool:
        """A stage that takes any model can use it only through that model's backend."""
        return Model in self.accepts

    @property
    def names_a_target(self) -> bool:
        return bool(self.annotation == Target)

    @cached_property
    def companions(self) -> Companions | None:
        return next((p for p in _parts(self.annotation) if isinstance(p, Companions)), None)

    @cached_property
    def adapter(self) -> TypeAdapter[Any]:
        return TypeAdapter(self.annotation)

    @property
    def wanted(self) -> str:
        return " or ".join(kind.kind for kind in self.accepts)

    def check(self, value: Any) -> Any:
        """The value in its annotated type, or a ValueError that says what is wrong with it."""
        if value is None and self.default is None:
            return None
        if self.many and value is not None and not isinstance(value, list | tuple):
            value = [value]
        if self.accepts:
            return self._check_artifacts(value)
        try:
            checked = self.adapter.validate_python(value)
        except ValidationError as error:
            raise ValueError(_explain(error)) from None
        if isinstance(value, bool) and not isinstance(checked, bool):
            raise ValueError(f"it should be a number, not {str(value).lower()}.")
        return checked

    def dump(self, value: Any) -> Any:
        """A checked value as lists and dicts, in which paths and artifacts are still objects."""
        if self.accepts or value is None:
            return value
        return self.adapter.dump_python(value, by_alias=True, warnings=False)

    def _check_artifacts(self, value: Any) -> Any:
        if value is None and self.optional:
            return None
        for item in value if self.many and value is not None else [value]:
            if not isinstance(item, self.accepts):
                given = item.kind if isinstance(item, Artifact) else repr(item)
                raise ValueError(f"it takes {self.wanted}, but was given {given}.")
        return value


def artifact_types(annotation: Any) -> tuple[type[Artifact], ...]:
    classes = (part for part in _parts(annotation) if isinstance(part, type))
    return tuple(part for part in classes if issubclass(part, Artifact))


def find(value: Any, kind: type[T]) -> list[T]:
    """Each instance of `kind` within nested lists and dicts."""
    found: list[T] = []
    swap(value, kind, found.append)
    return found


def swap(value: Any, kind: type[T], change: Callable[[T], Any]) -> Any:
    """Nested lists and dicts, with `change` applied to each instance of `kind`."""
    if isinstance(value, kind):
        return change(value)
    if isinstance(value, dict):
        return {key: swap(item, kind, change) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        value = sorted(value, key=repr)
    if isinstance(value, list | tuple):
        return [swap(item, kind, change) for item in value]
    return value


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)


def _choices(annotation: Any) -> list[Any]:
    if get_origin(annotation) is Annotated:
        return _choices(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [choice for part in get_args(annotation) for choice in _choices(part)]
    return [annotation]


def _explain(error: ValidationError) -> str:
    first = error.errors()[0]
    if first["type"] == "value_error":
        return f"{first['ctx']['error']}."
    if first["type"] in ("missing", "extra_forbidden", "unexpected_keyword_argument"):
        return f"'{first['loc'][-1]}' is {'missing' if first['type'] == 'missing' else 'unknown'}."
    given = repr(first["input"])[:80] if first["input"] is not None else "nothing"
    message = first["msg"].replace("Input should", "it should").split(", unable to")[0]
    advice = ""
    if first["type"] == "literal_error" and "'" in first["ctx"]["expected"]:
        choices = first["ctx"]["expected"].split("'")[1::2]
        advice = suggest(str(first["input"]), choices, only_close=True)
    return f"{message}, not {given}. {advice}".rstrip()

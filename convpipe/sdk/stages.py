"""Stages and flows: plain functions whose annotations are their schema."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias, get_args, get_type_hints

from convpipe.errors import InputError, suggest
from convpipe.sdk.artifacts import Artifact
from convpipe.sdk.parameters import Parameter, artifact_types

Role: TypeAlias = Literal["convert", "rewrite", "describe", "variant", "tap", "cut", "shortcut"]
ROLES: tuple[str, ...] = get_args(Role)
ROUTE_ROLES = ("convert", "rewrite", "shortcut")
CHANGING_ROLES = (*ROUTE_ROLES, "variant")
"""The roles of stages that make one model out of another, which then needs a check."""
StageFunction: TypeAlias = Callable[..., Artifact]


@dataclass(frozen=True, kw_only=True, eq=False)
class Stage:
    """What `@stage` and `@flow` make of a function."""

    name: str
    function: StageFunction
    imports: tuple[str, ...] = ()
    cache: bool = True
    hardware: bool = False
    alone: bool = False
    role: Role | None = None
    is_flow: bool = False
    internal: bool = False
    joins: tuple[str, ...] = ()
    processor_needs: tuple[str, ...] = ()

    @property
    def doc(self) -> str:
        return inspect.getdoc(self.function) or ""

    @cached_property
    def _hints(self) -> dict[str, Any]:
        try:
            return get_type_hints(self.function, include_extras=True)
        except NameError as error:
            raise TypeError(f"an annotation cannot be resolved: {error}") from error

    @cached_property
    def _declared(self) -> dict[str, Parameter]:
        declared = list(inspect.signature(self.function).parameters.values())
        if not declared:
            raise TypeError("its first argument must be the context")
        return {p.name: Parameter.declared(p, self._hints.get(p.name)) for p in declared[1:]}

    @property
    def arguments(self) -> tuple[str, ...]:
        """The names of its arguments after the context."""
        return tuple(self._declared)

    @property
    def options(self) -> dict[str, inspect.Parameter]:
        """Its arguments that take no artifact, each with its annotation and its default."""
        declared = inspect.signature(self.function).parameters
        options = (p for p in self._declared.values() if not p.accepts)
        return {p.name: declared[p.name].replace(annotation=p.annotation) for p in options}

    @cached_property
    def returns(self) -> type[Artifact]:
        """The type of artifact that it gives."""
        kinds = artifact_types(self._hints.get("return"))
        if len(kinds) != 1:
            raise TypeError("its return annotation must be one artifact type, such as Files")
        return kinds[0]

    @property
    def subject(self) -> str | None:
        """The name of its first artifact argument: the model that a stage with a role works on."""
        return next((p.name for p in self._declared.values() if p.accepts), None)


def parameters_of(stage: Stage) -> dict[str, Parameter]:
    """Its arguments after the context, as the core checks and records them."""
    return stage._declared


def subject_types(stage: Stage) -> tuple[type[Artifact], ...]:
    return parameters_of(stage)[stage.subject].accepts if stage.subject else ()


def takes_metrics(stage: Stage) -> bool:
    """A stage that takes a metric's name runs that metric's code."""
    return bool({"metric", "metrics"} & parameters_of(stage).keys())


def bind(stage: Stage, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """The checked arguments of a call, with the defaults filled in."""
    for name in arguments.keys() - parameters_of(stage).keys():
        advice = suggest(name, parameters_of(stage))
        raise InputError(f"{stage.name} has no option '{name}'. {advice}")
    bound = {}
    for name, parameter in parameters_of(stage).items():
        if name not in arguments and parameter.required:
            raise InputError(f"{stage.name} needs '{name}'.")
        try:
            bound[name] = parameter.check(arguments.get(name, parameter.default))
        except ValueError as error:
            raise InputError(f"'{name}' of {stage.name}: {error}") from error
    return bound


def stage(
    name: str,
    *,
    imports: Sequence[str] = (),
    cache: bool = True,
    hardware: bool = False,
    alone: bool = False,
    role: Role | None = None,
    internal: bool = False,
    joins: Sequence[str] = (),
    processor_needs: Sequence[str] = (),
) -> Callable[[StageFunction], Stage]:
    """Make a stage of `function(ctx: Context, ...) -> Artifact`. It runs in a worker process.

    `imports` names the libraries that the function imports: they are loaded ahead of the call,
    and their versions enter the cache key. With `cache=False` it runs every time. With
    `hardware=True` its result is reused only on the same kind of CPU. With `alone=True` no other
    stage of the run works beside it. Flows find stages by `role`. An `internal` stage only
    serves a flow, and is left out of `convpipe stages`. A `shortcut` does the work of the two
    converters that it `joins`, or else gives the first one's result. `optimize` builds a variant
    only where the processor has its `processor_needs`.
    """
    _check_name(name)
    modules = (imports,) if isinstance(imports, str) else tuple(imports)
    return lambda function: Stage(
        name=name,
        function=function,
        imports=modules,
        cache=cache,
        hardware=hardware,
        alone=alone,
        role=role,
        internal=internal,
        joins=tuple(joins),
        processor_needs=tuple(processor_needs),
    )


def flow(name: str, *, internal: bool = False) -> Callable[[StageFunction], Stage]:
    """Make a flow of `function(ctx: FlowContext, ...) -> Artifact`.

    A flow runs in the main process. It submits stages and returns one of their artifacts.
    """
    _check_name(name)
    return lambda function: Stage(name=name, function=function, is_flow=True, internal=internal)


def _check_name(name: object) -> None:
    if not isinstance(name, str) or not name:
        raise TypeError('a stage needs a name, as in @stage("acme.greet")')

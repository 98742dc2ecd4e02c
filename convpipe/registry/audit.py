"""Find what is wrong with how a plugin declares its hooks and stages."""

import inspect
from collections.abc import Iterable
from types import ModuleType
from typing import Any, get_type_hints

from convpipe.errors import suggest
from convpipe.files.json_values import plain
from convpipe.sdk import hooks
from convpipe.sdk.artifacts import Model
from convpipe.sdk.context import Context, FlowContext
from convpipe.sdk.parameters import Parameter
from convpipe.sdk.stages import ROLES, Stage, parameters_of, subject_types

_GIVEN = {"tap": ("call",), "cut": ("call", "output")}
HOOKS = [name for name in vars(hooks) if name.startswith("convpipe_")]


def faults_in_hooks(module: ModuleType | None, implemented: Iterable[str]) -> list[str]:
    marked = set(implemented)
    unmarked = [name for name in HOOKS if name not in marked and hasattr(module, name)]
    meant = {
        name
        for name in dir(module)
        if name.startswith("convpipe_") and inspect.isroutine(getattr(module, name, None))
    }
    unknown = sorted((marked | meant) - set(HOOKS))
    faults = [f"there is no hook '{name}'. {suggest(name, HOOKS)}" for name in unknown]
    faults += [f"{name} lacks the decorator @hookimpl." for name in unmarked]
    return faults if faults or marked else [f"it implements no hook, such as {HOOKS[0]}."]


def fault_in_stage(stage: Stage, *, thorough: bool) -> str | None:
    """`thorough` also builds each option's schema, which takes a little time."""
    try:
        parameters, returns = parameters_of(stage).values(), stage.returns
    except Exception as error:
        return f"{error}."
    if fault := _fault_in_function(stage):
        return fault
    if not all(isinstance(name, str) and name for name in stage.imports):
        return 'imports takes the names of modules, as in imports=["numpy"].'
    if stage.role is not None and stage.role not in ROLES:
        return f"there is no role '{stage.role}'. {suggest(stage.role, ROLES)}"
    if stage.role and (
        not stage.subject or not all(issubclass(k, Model) for k in subject_types(stage))
    ):
        return "a stage with a role takes a model as its first artifact."
    if stage.role == "convert" and (not issubclass(returns, Model) or returns is Model):
        return "a converter's return annotation must be the type of model that it makes."
    if len(stage.joins) != (2 if stage.role == "shortcut" else 0):
        return 'a stage with role="shortcut", and no other, names two converters in joins.'
    if stage.role == "rewrite" and subject_types(stage) != (returns,):
        return "a rewrite takes one type of model, and its return annotation must be that type."
    if stage.role and (
        needed := [
            p.name
            for p in parameters
            if p.required and p.name != stage.subject and p.name not in _GIVEN.get(stage.role, ())
        ]
    ):
        return f"flows call a stage with a role, so '{needed[0]}' needs a default."
    faults = (_fault_in_option(parameter) for parameter in parameters if thorough)
    return next(filter(None, faults), None)


def _fault_in_function(stage: Stage) -> str | None:
    if inspect.iscoroutinefunction(stage.function):
        return "it must be a plain function, not an async one."
    context = FlowContext if stage.is_flow else Context
    first = next(iter(inspect.signature(stage.function).parameters))
    if get_type_hints(stage.function).get(first, Any) not in (Any, *context.__mro__):
        return f"its first argument must be the context, as in 'ctx: {context.__name__}'."
    return None


def _fault_in_option(parameter: Parameter) -> str | None:
    name = parameter.name
    if parameter.accepts:
        return (
            None
            if parameter.is_plain_edge
            else f"'{name}' must take artifacts alone, or a list of them."
        )
    try:
        parameter.adapter.json_schema()
    except Exception:
        return f"the annotation of '{name}', {parameter.annotation}, is nothing that YAML can hold."
    try:
        plain(None if parameter.required else parameter.dump(parameter.check(parameter.default)))
    except ValueError as error:
        return f"the default of '{name}' does not fit its annotation: {error}"
    return None

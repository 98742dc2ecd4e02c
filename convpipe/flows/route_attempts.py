"""Follow routes to a target, as they are and then with rewrites, until a result verifies."""

import textwrap
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from typing import Any, TypeAlias

from convpipe.errors import CheckError, ConvpipeError, StageError, UnsupportedError
from convpipe.files.paths import files_in
from convpipe.sdk.artifacts import Model, Verdict
from convpipe.sdk.context import FlowContext
from convpipe.sdk.results import UnrepeatableReference
from convpipe.sdk.size_conditions import SizeCondition
from convpipe.sdk.stages import Stage

Route: TypeAlias = tuple[Stage, ...]
_WORTH_A_SHORTCUT = 32 << 20
"""In bytes. With a smaller model, it pays more that all routes and targets share one export."""


@dataclass
class _Attempt:
    route: Route
    with_rewrites: bool
    stages: list[Stage] = field(default_factory=list)
    """The route's converters, and between them the rewrites that changed something."""
    converted_steps: int = 0
    """How many of the converters worked."""
    conditions: int = 0
    """How many conditions on sizes it was put off for."""
    error: ConvpipeError | None = None

    @property
    def rewrites(self) -> list[Stage]:
        return [stage for stage in self.stages if stage.role == "rewrite"]

    @property
    def title(self) -> str:
        return " > ".join(stage.name for stage in self.stages)

    @property
    def way(self) -> str:
        """For an error, whose reader knows formats and not stages."""
        between = " and ".join(stage.returns.kind for stage in self.route[:-1])
        return f"Another route, through {between}," if between else "The direct route"

    @property
    def gist(self) -> str:
        return str(self.error).splitlines()[0]


class _PutOff(Exception):
    """A route's graph has conditions on sizes that the source does not have."""


class _NothingNew(Exception):
    """An attempt has come to a step that failed before."""


@dataclass
class RouteAttempts:
    ctx: FlowContext
    source: Model
    to: str
    options: dict[str, Any]
    checking: dict[str, Any] | None
    may_rewrite_result: bool
    """Not where the last stage was asked for a precision or an opset, which that could undo."""
    tried: list[dict[str, Any]] = field(default_factory=list)
    """The attempts, as the record has them."""
    _attempts: list[_Attempt] = field(default_factory=list)
    _calls: list[tuple[Stage, dict[str, Any], Future[Model]]] = field(default_factory=list)
    _first_steps: dict[Stage, Future[Model]] = field(default_factory=dict)
    """The outcome of a shortcut that ended after its first step, for that step's next call."""
    _shortened: tuple[Model, Route] | None = None
    """The model and the route whose result a shortcut gave."""
    _checked: list[Model] = field(default_factory=list)
    _broken_rewrites: dict[str, str] = field(default_factory=dict)
    _edges: dict[SizeCondition, None] = field(default_factory=dict)
    """The conditions of the routes that were put off. One that claims more is tried beyond them."""

    def best(self, start: Model, routes: list[Route]) -> Model | None:
        """By the first route that verifies. One that holds for only some sizes comes last."""
        put_off: list[_Attempt] = []
        for route in routes:
            pair = [_Attempt(route, with_rewrites=False), _Attempt(route, with_rewrites=True)]
            for attempt in pair:
                if converted := self._try(start, attempt, may_bound=False):
                    return converted
            put_off += sorted((a for a in pair if a.conditions), key=lambda a: a.conditions)
        return next(filter(None, (self._try(start, a, may_bound=True) for a in put_off)), None)

    def note_detours(self) -> None:
        """Say what failed before the last attempt, and what that one needed."""
        *failures, success = self._attempts
        for failure in failures:
            self.ctx.note(f"The route {failure.title} failed: {failure.gist}")
        if names := [stage.name for stage in success.rewrites]:
            self.ctx.note(f"Repaired by {', '.join(dict.fromkeys(names))}.")

    def failure(self) -> ConvpipeError:
        """The best route's error, and the others' where they say something else."""
        first, *others = self._attempts
        if others and others[0].route == first.route and others[0].with_rewrites:
            # What the rewrites have repaired is no longer in the way.
            first = others.pop(0) if isinstance(first.error, StageError) else first
        if not first.converted_steps:  # An operation that a target lacks says more than that.
            further = [a for a in others if a.converted_steps and isinstance(a.error, StageError)]
            if telling := next((a for a in further if not self._was_repaired(a)), None):
                first, others = telling, [first, *(a for a in others if a is not telling)]
        assert first.error
        lines = {first.gist: f"No route to {self.to} worked. {first.error}"}
        # A route that got as far as the check says the most.
        others.sort(key=lambda other: not isinstance(other.error, CheckError))
        for other in (other for other in others if not self._was_repaired(other)):
            if any(line.startswith(other.way) for line in lines.values()):
                continue
            lines.setdefault(
                other.gist, f"{other.way} failed too: {textwrap.shorten(other.gist, 240)}"
            )
        broken = [
            f"The rewrite {name} failed: {why}" for name, why in self._broken_rewrites.items()
        ]
        return type(first.error)("\n".join([*list(lines.values())[:3], *broken]))

    def _was_repaired(self, attempt: _Attempt) -> bool:
        again = (other for other in self._attempts if other.route == attempt.route)
        return not attempt.rewrites and any(other.rewrites for other in again)

    def _try(self, start: Model, attempt: _Attempt, *, may_bound: bool) -> Model | None:
        try:
            converted = self._follow(start, attempt, may_bound)
            verdict = self._check(converted)
        except (_PutOff, _NothingNew):
            return None
        except StageError as error:
            self._record(attempt, "failed", error)
            return None
        if verdict is None or verdict.status == "passed":
            self._record(attempt, "passed" if verdict else "unverified")
            return converted
        self._record(attempt, "failed", failure := CheckError(verdict.message))
        blames_the_source = isinstance(verdict.read_figures(), UnrepeatableReference)
        if verdict.status == "inconclusive" or blames_the_source:
            raise failure  # No other route would fare better.
        return None

    def _record(self, attempt: _Attempt, status: str, error: ConvpipeError | None = None) -> None:
        self._attempts.append(replace(attempt, error=error))
        entry = {"stages": [stage.name for stage in attempt.stages], "status": status}
        self.tried.append({**entry, "error": str(error)} if error else entry)

    def _follow(self, model: Model, attempt: _Attempt, may_bound: bool) -> Model:
        attempt.stages, way = list(attempt.route), (model, attempt.route)
        if not attempt.with_rewrites and (made := self._by_shortcut(model, attempt.route)):
            attempt.converted_steps, self._shortened = len(attempt.route), way
            return made
        for done, stage in enumerate(attempt.route):
            model = self._rewritten(model, attempt, steps_left=len(attempt.route) - done)
            options = {name: value for name, value in self.options.items() if value}
            if done + 1 < len(attempt.route):  # Precision is lowered once, at the end.
                options.pop("precision", None)
            made = self._converted(stage, model, options)
            attempt.converted_steps = done + 1
            if not may_bound and set(made.signature.conditions) - set(model.signature.conditions):
                self._edges |= dict.fromkeys(made.signature.conditions)
                attempt.conditions = len(made.signature.conditions)
                raise _PutOff
            model = made
        if self.may_rewrite_result:
            model = self._rewritten(model, attempt, steps_left=0)
        if way == self._shortened and not attempt.rewrites:
            raise _NothingNew  # It is what the shortcut gave, in another folder.
        return model

    def _by_shortcut(self, model: Model, route: Route) -> Model | None:
        """Both steps in one worker, which spares writing and reading the weights between them."""
        names = tuple(stage.name for stage in route)
        found = [one for one in self.ctx.find("shortcut", type(model)) if one.joins == names]
        if not found or self._calls or _size(model) < _WORTH_A_SHORTCUT:
            return None
        options = {name: value for name, value in self.options.items() if value}
        call = self._call(found[0], model, options)[0]
        error = call.exception()
        if error is None and isinstance(made := call.result(), route[-1].returns):
            assert isinstance(made, Model)
            _demand_conditions(found[0], model, made)
            return made
        if error is None or isinstance(error, UnsupportedError):
            self._first_steps[route[0]] = call
        return None

    def _converted(self, stage: Stage, model: Model, options: dict[str, Any]) -> Model:
        call, is_new = self._call(stage, model, options)
        try:
            made = call.result()
            _demand_conditions(stage, model, made)
        except StageError:
            if is_new:
                raise
            raise _NothingNew from None
        return made

    def _rewritten(self, model: Model, attempt: _Attempt, steps_left: int) -> Model:
        """After each rewrite of its type. One that fails leaves the others their chance."""
        for stage in self.ctx.find("rewrite", type(model)) if attempt.with_rewrites else []:
            try:
                made = self._call(stage, model, {"to": self.to})[0].result()
                _demand_conditions(stage, model, made)
            except UnsupportedError:
                continue
            except ConvpipeError as error:
                self._broken_rewrites[stage.name] = str(error).splitlines()[0]
                continue
            if replace(made, path=model.path, converted=model.converted) != model:
                attempt.stages.insert(len(attempt.stages) - steps_left, stage)
                model = made
        return model

    def _call(
        self, stage: Stage, model: Model, options: dict[str, Any]
    ) -> tuple[Future[Model], bool]:
        """The call, and whether it is new. Routes that begin alike share their first calls."""
        assert stage.subject
        taken = {name: value for name, value in options.items() if name in stage.options}
        arguments = {stage.subject: model, **taken}
        for earlier_stage, earlier_arguments, call in self._calls:
            if earlier_stage is stage and earlier_arguments == arguments:
                return call, False
        is_done = stage in self._first_steps
        call = self._first_steps.pop(stage) if is_done else self.ctx.submit(stage, **arguments)
        self._calls.append((stage, arguments, call))
        return call, True

    def _check(self, converted: Model) -> Verdict | None:
        if self.checking is None:
            return None
        if converted in self._checked:
            raise _NothingNew
        self._checked.append(converted)
        pair: dict[str, Any] = {"reference": self.source, "candidate": converted}
        if converted is self.source and converted.settings:
            # Its settings may name a stand-in for the runtime, which no result may rely on.
            pair["candidate"] = replace(converted, converted=True)
        if self._edges and not converted.signature.conditions:
            pair["edges"] = list(self._edges)
        verdict: Verdict = self.ctx.submit("validate", **pair, **self.checking).result()
        return verdict


def _size(model: Model) -> int:
    return sum(file.stat().st_size for file in files_in(model.path))


def _demand_conditions(stage: Stage, given: Model, made: Model) -> None:
    needed = replace(made.signature, conditions=given.signature.conditions).conditions
    for condition in (c for c in needed if c not in made.signature.conditions):
        raise UnsupportedError(
            f"The model holds only where {condition}, and as {made.kind} it would lose that bound. "
            "To convert one size, give it with --input."
        )

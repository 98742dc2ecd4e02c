"""The order of a search: time each variant for a moment, and spend more only on the close ones."""

import time
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any

from convpipe import (
    CheckError,
    ConvpipeError,
    Dataset,
    FlowContext,
    Model,
    StageError,
    Verdict,
    results,
)
from convpipe_checks.optimize import measuring
from convpipe_checks.optimize.measuring import TIE, Times
from convpipe_checks.optimize.variants import Make, Time, Variant, speedup
from convpipe_checks.validate.options import INTEGERS

NO_TIME = "the time budget ran out"
_CLEARLY_SLOWER = 1.5
"""More than the noise of a rough timing explains."""
_WORTH_A_SECOND_LOOK = 2
_SAME_ANSWERS = 1e-4
"""A distance that the rounding of f32 explains."""
_ROUNDING = 1e-12


class _InconclusiveData(CheckError):
    """The data cannot tell a good variant from a bad one."""


@dataclass(kw_only=True)
class VariantSearch:
    """The variants so far, and what is known of each."""

    ctx: FlowContext
    source: Variant
    judging: dict[str, Any]
    """The options of `evaluate`."""
    timing: dict[str, Any]
    """The arguments that the timing stages have in common."""
    checked_on: Dataset
    deadline: float | None
    max_latency: float | None
    found: list[Variant] = field(default_factory=list)
    default: Variant | None = None
    """The first plain conversion under its runtime's own settings. It may be that conversion."""
    metric: str = ""
    _building: dict[Variant, Future[Any]] = field(default_factory=dict)
    _errors: list[ConvpipeError] = field(default_factory=list)

    @property
    def in_the_running(self) -> list[Variant]:
        return [v for v in self.found if v.model and not v.lost]

    def start(self, variant: Variant, make: Make) -> Variant:
        """Begin to build it, beside the others."""
        self.found.append(variant)
        self._building[variant] = make(self._limited(bool(self.in_the_running)))
        return variant

    def built(self, variant: Variant) -> Model | None:
        if call := self._building.pop(variant, None):
            variant.model = self._outcome(variant, call)
            if variant.model is None and variant.finish and variant.lost != NO_TIME:
                # Only the real thing can tell whether the stage fails.
                make, variant.finish, variant.lost = variant.finish, None, None
                variant.model = self._outcome(variant, make(self._limited(True)))
        return variant.model

    def time_roughly(self) -> None:
        """Wait for all that is being built, and time what has no time yet."""
        for variant in list(self._building):
            self.built(variant)
        everyone = dict.fromkeys(filter(None, [self.default, *self.in_the_running]))
        for variant in (new := [v for v in everyone if not v.rough]):
            self.time_one(variant)
        # A slow spell of the machine can last for the whole of one look, but seldom for two.
        bar = _WORTH_A_SECOND_LOOK * min((v.rough_seconds for v in self.in_the_running), default=0)
        for variant in (v for v in new if v.rough_seconds <= bar):
            self.time_one(variant)

    def time_one(self, variant: Variant) -> None:
        """Of several looks, the quickest counts."""
        if variant.model and not variant.lost:
            own = {"model": variant.model, "name": variant.name, **self.timing}
            times = self._outcome(variant, self.ctx.submit(measuring.time_roughly, **own))
            if times and min(times.blocks[0]) < variant.rough_seconds:
                variant.rough = Time(times.rows[0], times.blocks[0])

    def leader(self) -> Variant:
        """One within the budget that nothing clearly beats by the rough times."""
        while running := sorted(self.in_the_running, key=lambda v: v.rough_seconds):
            best = next((v for v in running if v.accuracy), None)
            if best and not is_roughly_slower(best, running[0]):
                return best
            self._score(running[:1])
        failed = "".join(f"\n  {v.name}: {v.lost}" for v in self.found)
        kind = type(self._errors[0]) if self._errors else CheckError if self.found else StageError
        raise kind(f"No variant of the model can be published.{failed}")

    def winner(self) -> Variant:
        """Of those about as fast as the fastest, the one that is closest to the source."""
        while True:
            leader = self.leader()
            close = [v for v in self.in_the_running if not is_roughly_slower(v, leader)]
            # A variant has to beat what it was made from, which only a timing in turns can show.
            bases = [b for v in close if (b := v.made_from) and not is_roughly_slower(b, v)]
            rivals = [v for v in self.in_the_running if v in close or v in bases]
            plain = self.in_the_running[0]
            if not all(v.in_turns for v in (plain, *rivals)):
                self._time_in_turns(plain, rivals)
            tied = self._tied(plain, rivals)
            if unscored := [v for v in tied if not v.accuracy]:
                self._score(unscored)
                continue
            nearest = max(min(v.distance for v in tied), _SAME_ANSWERS)
            best = next((v for v in tied if v.distance <= nearest), tied[0])  # The plainest.
            if self._is_valid(best):
                return best

    def is_too_slow(self, variant: Variant) -> bool:
        return self.max_latency is not None and variant.median_ms > self.max_latency

    def _tied(self, plain: Variant, rivals: Sequence[Variant]) -> list[Variant]:
        """Meeting `max_latency` counts for more than a tie. If none does, the nearest."""
        clear = [v for v in rivals if v is not plain and earns_its_place(v, plain)]
        for group in ([plain, *clear], rivals):
            if meeting := [v for v in group if not self.is_too_slow(v)]:
                fastest = max(meeting, key=lambda v: speedup(v, plain) or (0,))
                return [v for v in meeting if not is_slower(v, fastest)]
        return [min(rivals, key=lambda v: v.median_ms)]

    def _time_in_turns(self, plain: Variant, rivals: Sequence[Variant]) -> None:
        default = self.default if self.default and not self.default.lost else plain
        timed = list(dict.fromkeys([plain, default, *rivals]))
        times: Times = self.ctx.submit(
            measuring.time_in_turns,
            models=[v.model for v in timed],
            names=[v.name for v in timed],
            rivals=[v.name for v in rivals],
            **self.timing,
        ).result()
        for variant in self.found:
            variant.in_turns = None
        for variant, row, blocks in zip(timed, times.rows, times.blocks, strict=True):
            variant.in_turns = Time(row, blocks)

    def _score(self, variants: Sequence[Variant]) -> None:
        spare = self.in_the_running[0]  # Whatever the time, there is to be one to publish.

        def each(
            chosen: Iterable[Variant], submit: Callable[[FlowContext, Variant], Future[Any]]
        ) -> list[tuple[Variant, Any]]:
            calls = [(v, submit(self._limited(v is not spare), v)) for v in chosen]
            return [(v, made) for v, call in calls if (made := self._outcome(v, call))]

        def finish(ctx: FlowContext, variant: Variant) -> Future[Any]:
            assert variant.finish
            return variant.finish(ctx)

        def evaluate(ctx: FlowContext, variant: Variant) -> Future[Any]:
            pair = [self.source.model, variant.model]
            own = {"models": pair, "held_out": True, "store_calls": False}
            return ctx.submit("evaluate", **own, **self.judging)

        for variant, model in each((v for v in variants if v.finish), finish):
            variant.model, variant.finish, variant.in_turns = model, None, None
        for variant, verdict in each((v for v in variants if not v.lost), evaluate):
            self._judge(variant, verdict)

    def _judge(self, variant: Variant, verdict: Verdict) -> None:
        if verdict.status == "inconclusive":
            raise _InconclusiveData(verdict.message)
        evaluation = results.Evaluation.from_json(verdict.figures)
        self.metric, rows = evaluation.metric, evaluation.accuracy
        self.source.accuracy, variant.accuracy = rows
        assert variant.model
        # `validate` says more of one that computes in f32 than any forecast can.
        expected = 0 if variant.model.precision == "f32" else rows[1].expected_drop or 0
        if verdict.status == "failed":
            variant.over_budget = not any(row.broken_sample for row in rows)
            variant.lost = "over the accuracy budget" if variant.over_budget else "answers with NaN"
        elif name := rows[1].changed_output:
            variant.lost = f"changes the output '{name}'"
        elif expected > self.judging["max_drop"] + _ROUNDING:
            variant.over_budget, variant.lost = True, "likely over the budget on unseen data"

    def _is_valid(self, variant: Variant) -> bool:
        """One that stays in floats must also pass `validate`."""
        assert variant.model
        if variant.is_plain or variant.model.precision in INTEGERS:
            return True
        pair = {"reference": self.source.model, "candidate": variant.model}
        checking = {"dataset": self.checked_on, "store_calls": False}
        verdict = self.ctx.submit("validate", **pair, **checking).result()
        if verdict.status != "passed":
            variant.lost = _gist(verdict.message)
        return not variant.lost

    def _limited(self, counts: bool) -> FlowContext:
        if self.deadline and counts:
            return self.ctx.within(self.deadline - time.monotonic())
        return self.ctx

    def _outcome(self, variant: Variant, call: Future[Any]) -> Any:
        """None if the call fails, and then the variant has lost."""
        try:
            return call.result()
        except ConvpipeError as error:
            self._errors.append(error)
            is_late = self.deadline and time.monotonic() >= self.deadline
            is_first = variant is self.found[0] or variant is self.source
            variant.lost = NO_TIME if is_late and not is_first else _gist(str(error))
            return None


def earns_its_place(variant: Variant, plain: Variant) -> bool:
    """It must be clearly faster than the plain conversion, and than what it was made from."""
    base = variant.made_from
    if base and base.in_turns and not base.lost and not is_slower(base, variant):
        return False
    ratio = speedup(variant, plain)
    return bool(ratio and ratio[1] > 1)


def is_roughly_slower(variant: Variant, other: Variant) -> bool:
    return variant.rough_seconds > _CLEARLY_SLOWER * other.rough_seconds


def is_slower(variant: Variant, other: Variant) -> bool:
    """By more than a tie, and by more than noise."""
    if not (variant.in_turns and other.in_turns):
        return is_roughly_slower(variant, other)
    ratio = speedup(other, variant)
    return bool(ratio and ratio[0] > TIE and ratio[1] > 1)


def _gist(message: str) -> str:
    return message.splitlines()[0][:160]

"""Find the first step whose output is wrong while its inputs are right.

A step is right if the candidate has its output, or that of a step after it. A step with no
counterpart is not wrong for that: the converter may have folded it into a neighbour.
"""

from dataclasses import dataclass

from convpipe import Step
from convpipe_checks.arrays import Array
from convpipe_checks.diagnose import step_matching
from convpipe_checks.diagnose.operations import is_affine, is_heavy, is_plumbing, kind
from convpipe_checks.diagnose.step_matching import Steps
from convpipe_checks.diagnose.trace_graph import TraceGraph

_HEALED = 30
_ARITHMETIC = ("add", "multiply")


@dataclass(frozen=True)
class WrongStep:
    steps: list[Step]
    """The steps that may be at fault, since the candidate has them as one."""
    blamed: Step
    before: float
    after: float
    seen_at: str
    counterpart: str
    """The step at which it shows, and the candidate's step for that one."""
    added: Step | None
    """A step that only the candidate has, just before. Then none of `steps` need be wrong."""


class TraceComparison:
    def __init__(self, ours: Steps, theirs: Steps, right: float, *, overall: bool) -> None:
        self.ours, self.theirs, self.right = TraceGraph(ours), TraceGraph(theirs), right
        self.matches = step_matching.match(ours, theirs, right, overall=overall)
        self.equal = {key: one for key, one in self.matches.items() if one.error <= right}
        doubted = {key: one.key for key, one in self.matches.items() if key not in self.equal}
        self.good = self.ours.vouched_for(self.equal, doubted)
        self.their_good = self.theirs.vouched_for(
            {one.key for one in self.equal.values()}, set(doubted.values())
        )

    def before(self, key: str) -> float:
        """The largest error among the nearest steps before it that have a counterpart."""
        errors, pending, seen = [0.0], list(self.ours.graph.predecessors(key)), set()
        while pending:
            if (earlier := pending.pop()) in self.matches:
                errors.append(self.matches[earlier].error)
            elif earlier not in seen:
                seen.add(earlier)
                pending += self.ours.graph.predecessors(earlier)
        return max(errors)

    def first(self) -> WrongStep | None:
        """None if no step is wrong, or if several may be and nothing tells them apart."""
        suspects, spoilt = [], set[str]()
        for key, step in self.ours.step.items():
            if spoilt.intersection(step.sources):
                spoilt.add(key)
            elif self._is_wrong(key):
                spoilt.add(key)
                suspects.append(key)
        # A branch that leads into a wrong step looks wrong too, if the candidate has it otherwise.
        if evident := [key for key in suspects if self._is_evident(key)]:
            return self._divergence(evident[0])
        found = [one for key in suspects if (one := self._divergence(key))]
        for one in found:
            layers = {step.layer for step in one.steps}
            if all(self.ours.step[key].layer in layers for key in suspects):
                return one
        return None

    def feeds(self, output: str) -> dict[str, Array]:
        """The nearest right tensors before one of the candidate's, with the reference's values."""
        origins = {one.key: key for key, one in self.equal.items()}
        found, pending, seen = {}, list(self.theirs.graph.predecessors(output)), set()
        while pending:
            if (key := pending.pop()) in seen:
                continue
            seen.add(key)
            own = self.theirs.value[key]
            if key in origins and own.dtype.kind == "f":
                found[key] = self.in_their_layout(origins[key], key)
            elif self.theirs.step[key].operation == "input" or (
                own.size and own.dtype.kind != "f" and key in self.their_good
            ):
                found[key] = own
            else:
                pending += self.theirs.graph.predecessors(key)
        return found

    def in_their_layout(self, ours: str, theirs: str) -> Array:
        own = self.theirs.value[theirs]
        fitted = step_matching.closest(self.ours.value[ours], own)[1]
        if fitted is None:
            return self.ours.value[ours]
        return fitted.astype(own.dtype) if own.dtype.kind == "f" else fitted

    def _is_wrong(self, key: str) -> bool:
        if key in self.good or not self.ours.value[key].size:
            return False
        return key in self.matches or not self._may_be_absent(key)

    def _may_be_absent(self, key: str) -> bool:
        step, after = self.ours.step[key], [self.ours.step[k] for k in self.ours.graph[key]]
        if not after:
            return False
        within = all(later.layer == step.layer for later in after)
        is_size = not self.ours.carries_data(key)
        return within or all(map(is_affine, after)) or is_size or is_plumbing(step)

    def _unseen(self, *keys: str) -> list[str]:
        """Those steps, and the ones before them that are not known to be right."""
        earlier = self.ours.walk(keys, lambda step: step.key not in self.good, back=True)
        return sorted({*earlier, *keys} - self.good, key=self.ours.place.__getitem__)

    def _lead(self, key: str) -> str:
        """The first step that computes something, on the way from right values to this one."""
        return next((k for k in self._unseen(key) if not is_plumbing(self.ours.step[k])), key)

    def _frontier(self, key: str) -> list[str]:
        """The candidate's first doubtful steps that read the right values which this one reads."""
        read = self.ours.walk([key], lambda step: step.key not in self.equal, back=True)
        starts = {self.equal[k].key for k in read if k in self.equal}
        starts.update(*(self.theirs.origins(k) for k in starts if is_plumbing(self.theirs.step[k])))
        return [
            k
            for k in self.theirs.walk(starts, is_plumbing)
            if k not in self.their_good and not is_plumbing(self.theirs.step[k])
            if self.theirs.origins(k) <= self.their_good
        ]

    def _twin(self, key: str) -> str | None:
        """The candidate's step that does the same kind of thing to the same right values."""
        step, size = self.ours.step[key], self.ours.value[key].size
        twins = (
            k
            for k in self._frontier(key)
            if kind(self.theirs.step[k]) == kind(step) and self.theirs.value[k].size == size
        )
        return next(twins, None)

    def _is_evident(self, key: str) -> bool:
        """Whether the candidate has this very step, and so is wrong here."""
        if (match := self.matches.get(key)) is None:
            return self._twin(self._lead(key)) is not None
        fed = self.theirs.walk([match.key], lambda s: s.key not in self.their_good, back=True)
        return match.by_name or not {*fed, match.key}.isdisjoint(self._frontier(self._lead(key)))

    def _counterpart(self, key: str) -> str | None:
        """Where no name or value tells: the first wrong tensor of its size, after any bias."""
        if key in self.matches:
            return self.matches[key].key
        value = self.ours.value[key]
        fitting = (
            other
            for other, given in self.theirs.value.items()
            if other not in self.their_good and given.size == value.size
            if (given.dtype.kind == "f") == (value.dtype.kind == "f")
        )
        chain = [first] if (first := next(fitting, None)) else []
        while chain and len(after := list(self.theirs.graph[chain[-1]])) == 1 and len(chain) < 5:
            if self.theirs.value[after[0]].size != value.size:
                break
            chain += after
        if not chain or not self._twin(self._lead(key)):  # The candidate may have left it out.
            sources = (self.equal[k].key for k in self.ours.sources(key) if k in self.equal)
            kept = [k for k in sources if self.theirs.value[k].size == value.size]
            if not chain or any(is_heavy(self.theirs.step[k]) for k in self._frontier(key)):
                chain += kept
        errors = [
            step_matching.closest(value, self.theirs.value[k], overall=True)[0] for k in chain
        ]
        return chain[errors.index(min(errors))] if chain else None

    def _error(self, key: str, counterpart: str | None) -> float:
        if counterpart is None:
            return float("inf")
        return step_matching.closest(self.ours.value[key], self.theirs.value[counterpart])[0]

    def _divergence(self, key: str) -> WrongStep | None:
        lead, seen_at = self._lead(key), key
        twin, region = self._twin(lead), self._unseen(key)
        if not (key in self.matches and self.matches[key].by_name):
            seen_at = self._shows_at(key, has_twin=twin is not None)
            region = self._unseen(seen_at, *self._merged(lead, key, has_twin=twin is not None))
        if (counterpart := self._counterpart(seen_at)) is None:
            return None
        blamed, added = lead, self._added(lead, twin)
        if twin and (misread := self._misread(lead, twin)):
            if is_plumbing(self.ours.step[misread[0]]):
                region = [blamed := misread[0], *region]
            else:
                added = self.theirs.step[misread[1]]
        steps = [self.ours.step[k] for k in dict.fromkeys(region)]
        after = self._error(seen_at, counterpart)
        return WrongStep(
            steps, self.ours.step[blamed], self.before(seen_at), after, seen_at, counterpart, added
        )

    def _shows_at(self, key: str, *, has_twin: bool) -> str:
        """A later step, if the candidate gets there in one go, or comes far closer there."""
        later = self.ours.walk([key], lambda step: step.key not in self.matches)
        if (nearest := next((k for k in later if k in self.matches), None)) is None:
            return key
        match = self.matches[nearest]
        at_once = not has_twin and key not in self.matches and match.key in self._frontier(key)
        healed = _HEALED * match.error < self._error(key, self._counterpart(key))
        healed &= not has_twin or match.error < _HEALED * self.right
        return nearest if nearest not in self.good and (at_once or healed) else key

    def _merged(self, lead: str, key: str, *, has_twin: bool) -> list[str]:
        """This step, and the later ones that the candidate may have as one with it."""
        frontier = self._frontier(lead)
        beyond = self.theirs.walk(frontier, lambda step: not is_heavy(step))
        kept = {kind(self.theirs.step[k]) for k in beyond}
        first = {kind(self.theirs.step[k]) for k in frontier}
        region = self._unseen(key)
        for later in self.ours.walk([key], lambda step: step.key not in self.matches):
            step, sources = self.ours.step[later], set(self.ours.sources(later))
            if later in self.good or not sources - self.good <= set(region):
                continue
            own = [self.ours.step[k] for k in region if not is_plumbing(self.ours.step[k])]
            if is_plumbing(step) or is_affine(step):
                merges = later not in self.matches
            elif has_twin or later in self.matches:
                merges = False
            elif is_heavy(step):
                merges = "attention" in first or (kind(step) in first and all(map(is_affine, own)))
            else:
                merges = kind(step) in first or kind(step) not in kept or kind(step) in _ARITHMETIC
            region += [later] * merges
        return region

    def _added(self, lead: str, twin: str | None) -> Step | None:
        """What the candidate does first, if it does as the reference only after that."""
        own = self.ours.step[lead]
        if is_plumbing(own):
            return None

        def on_the_way(step: Step) -> bool:
            return is_plumbing(step) or (is_heavy(own) and not twin and not is_heavy(step))

        def recurs(key: str) -> bool:
            later = self.theirs.walk([key], on_the_way)
            return any(kind(self.theirs.step[k]) == kind(own) for k in later)

        surplus = self.theirs.count(own) - self.ours.count(own)
        if twin and (surplus < 1 or not is_heavy(own) or self._is_doubled(lead)):
            return None
        if not twin and surplus < 0:
            # If it goes on as the reference does after this step, it has left the step out.
            after = self.ours.walk([lead], lambda step: not is_heavy(step))
            next_kinds = {kind(self.ours.step[k]) for k in after}
            next_kinds.update(_ARITHMETIC if "norm" in next_kinds else ())
            steps = (self.theirs.step[k] for k in self._frontier(lead))
            if any(kind(step) in next_kinds or is_affine(step) for step in steps):
                return None
        firsts = [twin] if twin else self._frontier(lead)
        return next((self.theirs.step[k] for k in firsts if recurs(k)), None)

    def _is_doubled(self, key: str) -> bool:
        later = self.ours.walk([key], lambda step: is_plumbing(step) or is_affine(step))
        return any(kind(self.ours.step[k]) == kind(self.ours.step[key]) for k in later)

    def _misread(self, lead: str, twin: str) -> tuple[str, str] | None:
        """An input that the two steps get in one shape but not in one order: ours and theirs."""
        given = self.theirs.sources(twin)
        for source in self.ours.sources(lead):
            value = self.ours.value[source]
            alike = [k for k in given if self.theirs.value[k].shape == value.shape]
            moved = [k for k in alike if is_plumbing(self.theirs.step[k])]
            if is_plumbing(self.ours.step[source]):
                errors = [step_matching.difference(value, self.theirs.value[k]) for k in alike]
            else:
                errors = [self._error(source, k) for k in alike if moved]
            if errors and min(errors) > _HEALED * self.right:
                return source, (moved or alike)[0]
        return None

"""Find the first step whose output is wrong while its inputs are right.

A step is right if the candidate has its output, or that of a step after it. A step with no
counterpart is not wrong for that: the converter may have folded it into a neighbour.
"""

import re
from dataclasses import dataclass, field

import networkx as nx

from convpipe import Step
from convpipe_checks.calls import Array
from convpipe_checks.diagnosis import matching
from convpipe_checks.diagnosis.matching import Match, Steps

_PLUMBING = re.compile(
    r"identityn?|reshape|(unsafe_)?view|transpose|permute|t|(un)?squeeze|expand(dims)?|flatten"
    r"|clone|contiguous|alias|detach|cast|convert|to_copy|dropout|shape(of)?|pack|stopgradient"
    r"|pad(v2)?|constant_pad_nd"
)
_AFFINE = re.compile(r".*batch_?norm.*|biasadd|add(v2)?|sub(tract)?|mul(tiply)?|(real)?div(ide)?")


@dataclass(frozen=True)
class Divergence:
    steps: list[Step]
    """The steps that may be at fault, since the candidate has them as one."""
    blamed: Step
    before: float
    after: float
    seen_at: str
    counterpart: str
    """The step at which it shows, and the candidate's step for that one."""


@dataclass
class _Side:
    steps: Steps
    graph: nx.DiGraph = field(default_factory=nx.DiGraph)

    def __post_init__(self) -> None:
        self.step = {step.key: step for step, _ in self.steps}
        self.value = {step.key: value for step, value in self.steps}
        self.graph.add_nodes_from(self.step)
        self.graph.add_edges_from(
            (s, key) for key, step in self.step.items() for s in step.sources if s in self.step
        )

    def vouched_for(self, right: set[str]) -> set[str]:
        """Those steps, the inputs, and all that a telling one of them is computed from."""
        good, carried = set(right), set[str]()
        for key, step in reversed(self.step.items()):
            if key in carried or (key in right and matching.tells(self.value[key])):
                carried.update([key, *step.sources])
            if step.operation == "input":
                good.add(key)
        return good | carried


class Comparison:
    def __init__(self, ours: Steps, theirs: Steps, right: float, *, overall: bool) -> None:
        self.ours, self.theirs, self.right = _Side(ours), _Side(theirs), right
        self.matches = matching.match(ours, theirs, right, overall=overall)
        self.equal = {key: one for key, one in self.matches.items() if one.error <= right}
        self.good = self.ours.vouched_for(set(self.equal))
        self.their_good = self.theirs.vouched_for({one.key for one in self.equal.values()})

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

    def first(self) -> Divergence | None:
        """None if no step is wrong, or if several may be and nothing tells them apart."""
        found: list[tuple[bool, Divergence]] = []
        spoilt: set[str] = set()
        for key, step in self.ours.step.items():
            if spoilt.intersection(step.sources):
                spoilt.add(key)
            elif self._is_wrong(key):
                spoilt.add(key)
                if (counterpart := self._counterpart(key)) is not None:
                    found.append((key in self.matches, self._divergence(key, counterpart)))
        evident = [one for matched, one in found if matched] or [one for _, one in found]
        sure = any(matched for matched, _ in found) or len({d.blamed.layer for d in evident}) == 1
        return evident[0] if evident and sure else None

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
        fitted = matching.closest(self.ours.value[ours], own)[1]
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
        scaled = all(self._folds_back(later) for later in after)
        is_size = self.ours.value[key].dtype.kind != "f" and self.ours.value[key].size <= 8
        return within or scaled or is_size or _is(_PLUMBING, step)

    def _folds_back(self, step: Step) -> bool:
        """Whether a converter may merge it into the weights of the step before it."""
        return _is(_AFFINE, step) and len(set(step.sources)) == 1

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
        if (first := next(fitting, None)) is None:  # The candidate may have left the step out.
            sources = (
                self.equal[k].key for k in self.ours.graph.predecessors(key) if k in self.equal
            )
            return next((k for k in sources if self.theirs.value[k].size == value.size), None)
        chain = [first]
        while len(after := list(self.theirs.graph[chain[-1]])) == 1 and len(chain) < 5:
            if self.theirs.value[after[0]].size != value.size:
                break
            chain += after
        errors = [matching.closest(value, self.theirs.value[k], overall=True)[0] for k in chain]
        return chain[errors.index(min(errors))]

    def _divergence(self, key: str, counterpart: str) -> Divergence:
        unseen = nx.ancestors(self.ours.graph, key) - self.good
        floats = (k for k in self.ours.step if k in unseen and self.ours.value[k].dtype.kind == "f")
        steps = [self.ours.step[k] for k in (*floats, key)]
        blamed = next((step for step in steps if not _is(_PLUMBING, step)), steps[-1])
        # Where the match is by value alone, the candidate's tensor may include what follows.
        last, named = key, key in self.matches and self.matches[key].by_name
        while not named and len(after := list(self.ours.graph[last])) == 1:
            if (last := after[0]) in self.matches or not self._folds_back(self.ours.step[last]):
                break
            steps.append(self.ours.step[last])
        own = self.matches.get(key) or Match(
            counterpart,
            matching.closest(self.ours.value[key], self.theirs.value[counterpart])[0],
            False,
        )
        return Divergence(steps, blamed, self.before(key), own.error, key, counterpart)


def is_plumbing(step: Step) -> bool:
    return _is(_PLUMBING, step)


def _is(kinds: re.Pattern[str], step: Step) -> bool:
    return bool(kinds.fullmatch(step.operation.rpartition(": ")[2].lower()))

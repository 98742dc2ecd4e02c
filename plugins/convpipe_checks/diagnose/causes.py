"""The common causes of a mismatch, each with the evidence that it takes and its remedy."""

from collections.abc import Callable, Iterator
from itertools import permutations

import numpy as np

from convpipe import Model, Predict, Tensors, results
from convpipe_checks import tensor_error
from convpipe_checks.arrays import Array, as_arrays
from convpipe_checks.diagnose.wrong_step import TraceComparison, WrongStep

_INT32, _F16 = np.iinfo(np.int32), float(np.finfo(np.float16).max)

_TRAINING = "Export it again for inference: eval() in torch, training=False in Keras."


def _cause(name: str, evidence: str, remedy: str) -> results.Cause:
    return results.Cause(name=name, remedy=f"{evidence} {remedy}")


def in_signatures(reference: Model, candidate: Model) -> Iterator[results.Cause]:
    for ours, theirs in zip(reference.signature.inputs, candidate.signature.inputs, strict=False):
        a, b = ((spec.shape or ())[1:] for spec in (ours, theirs))
        if len(a) > 1 and a != b and b in ((*a[1:], a[0]), (a[-1], *a[:-1])):
            evidence = f"The reference takes {ours}, and the candidate {theirs}."
            yield _cause("layout", evidence, "Convert it again without a change of layout.")


def from_outside(
    predict: Predict, inputs: Tensors, wanted: Tensors, limit: float
) -> Iterator[results.Cause]:
    """What shows by calling the candidate. All names are the reference's."""

    def same(a: Array, b: Array) -> bool:
        return tensor_error.worst(a, b) <= limit

    def answer(given: Tensors) -> Tensors | None:
        try:
            return as_arrays(predict(as_arrays(given)))
        except Exception:
            return None

    if any(map(_beyond_32_bits, inputs.values())):
        yield _narrowing("An input")
    if (got := answer(inputs)) is None:
        return
    wrong = [name for name in wanted if not same(wanted[name], got[name])]
    if (again := answer(inputs)) and not all(same(got[name], again[name]) for name in got):
        yield _cause("train mode", "The candidate answers one input differently twice.", _TRAINING)
    for one, other in permutations(wrong, 2):
        if same(wanted[other], got[one]):
            evidence = f"'{one}' holds the values of '{other}'."
            yield _cause("outputs swapped", evidence, "Bind them by name, or pass --rename.")
            return
    for name in wrong:
        for kind, how, y in _rearranged(got[name]):
            if y.size == wanted[name].size and same(wanted[name], y.reshape(wanted[name].shape)):
                evidence = f"The output '{name}' is right with {how}."
                yield _cause(kind, evidence, "Undo that after the call, or convert without it.")
                return
    for name, x in inputs.items() if wrong else ():
        for kind, how, changed in _rearranged(x):
            retried = answer({**inputs, name: changed.reshape(x.shape)})
            if retried and all(same(wanted[output], retried[output]) for output in wanted):
                evidence = f"The candidate is right when '{name}' is fed with {how}."
                yield _cause(kind, evidence, "Feed it so, or convert without that change.")
                return


def mixes_samples(predict: Callable[[Tensors], Tensors], inputs: Tensors, limit: float) -> bool:
    """Whether the answer to the first sample depends on the others, as in batch norm's training."""
    others = {
        name: np.concatenate([x[:1], 3 * x[1:] + 1]) if x.dtype.kind == "f" and x.ndim > 1 else x
        for name, x in inputs.items()
    }
    try:
        one, two = (as_arrays(predict(as_arrays(call))) for call in (inputs, others))
    except Exception:
        return False
    return any(
        y.ndim and tensor_error.worst(y[:1], two[name][:1]) > limit for name, y in one.items()
    )


def batch_statistics() -> results.Cause:
    return _cause("train mode", "Its answer to one sample depends on the others.", _TRAINING)


def from_inside(
    comparison: TraceComparison, found: WrongStep | None, precision: str
) -> Iterator[results.Cause]:
    ours, theirs = comparison.ours, comparison.theirs
    keys = [step.key for step in found.steps] if found else []
    around = [ours.value[k] for key in keys for k in (key, *ours.graph.predecessors(key))]
    signs = {step.sign for key, step in theirs.step.items() if key not in comparison.their_good}
    large = any(x.dtype.kind == "f" and np.abs(x).max(initial=0) > _F16 for x in around)
    overflows = found and large and not np.isfinite(theirs.value[found.counterpart]).all()
    if "clipped" in signs or overflows or (large and precision == "f16"):
        evidence = "A weight or a value here is beyond 65504, the largest that f16 holds."
        yield _cause("f16 overflow", evidence, "Use --precision f32, or rescale that layer.")
    if any(map(_beyond_32_bits, around)):
        yield _narrowing("A tensor here")
    if "training" in signs:
        yield _cause("train mode", "The candidate computes batch statistics.", _TRAINING)
    if branches := [step.layer for step in ours.step.values() if step.sign == "branch"]:
        yield _cause(
            "a branch baked in by tracing",
            f"The model's Python code looks at its input's values, at '{branches[0]}'.",
            "Write that with torch.where or torch.cond, or compile it with torch.jit.script.",
        )


def _narrowing(what: str) -> results.Cause:
    evidence = f"{what} holds integers beyond 32 bits, and OpenVINO runs int64 as int32."
    return _cause("int64 narrowing", evidence, "Keep them smaller, or use --to onnx.")


def _beyond_32_bits(x: Array) -> bool:
    return bool(x.dtype.kind in "iu" and x.size and (x.max() > _INT32.max or x.min() < _INT32.min))


def _rearranged(x: Array) -> Iterator[tuple[str, str, Array]]:
    for axis in (axis for axis in {1, x.ndim - 1} if x.ndim > 2 and x.shape[axis] == 3):
        yield "channel order", "its channels reversed (RGB and BGR)", np.flip(x, axis)
    if x.ndim > 2:
        yield "layout", "its last axis moved to the front", np.moveaxis(x, -1, 1)
        yield "layout", "its first axis moved to the end", np.moveaxis(x, 1, -1)
        first, last = (len(x), x.shape[-1], *x.shape[1:-1]), (len(x), *x.shape[2:], x.shape[1])
        yield "layout", "its data read as channels first", np.moveaxis(x.reshape(first), 1, -1)
        yield "layout", "its data read as channels last", np.moveaxis(x.reshape(last), -1, 1)

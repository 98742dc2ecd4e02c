"""Kinds of operation, under the names that the frameworks give them."""

import re

from convpipe import Step

_KINDS = {
    "plumbing": r"identityn?|reshape|(unsafe)?view|transpose|permute|t|(un)?squeeze|expand(dims)?"
    r"|flatten|clone|contiguous|alias|detach|cast|convert|tocopy|dropout|shape(of)?|pack"
    r"|stopgradient",
    "padding": r"pad|constantpadnd",
    "selection": r".*(slice|split|gather).*|select|index(select)?|unbind|unpack|narrow|topk",
    "convolution": r".*conv.*",
    "product": r".*matmul|gemm|addmm|b?mm|baddbmm|linear|einsum",
    "pool": r".*pool.*",
    "attention": r".*attention.*",
    "recurrence": r".*(lstm|gru|rnn).*|loop|scan|tensoriterator",
    "norm": r".*batchnorm.*",
    "add": r"biasadd|add|sub(tract)?",
    "multiply": r"mul(tiply)?|(real)?div(ide)?",
    "concat": r"cat",
    "mean": r"reducemean",
    "swish": r"silu",
    "hardswish": r"hswish",
}
_PATTERN = re.compile("|".join(f"(?P<{name}>{names})" for name, names in _KINDS.items()))


def kind(step: Step) -> str:
    name = re.sub(r"_|v\d$", "", step.operation.rpartition(": ")[2].lower())
    return ((known := _PATTERN.fullmatch(name)) and known.lastgroup) or name


def is_plumbing(step: Step) -> bool:
    """It moves values about, and a converter may do that in another way, or not at all."""
    return kind(step) in ("plumbing", "padding")


def is_heavy(step: Step) -> bool:
    """A converter keeps it, and merges others into it."""
    return kind(step) in ("convolution", "product", "pool", "attention", "recurrence")


def is_affine(step: Step) -> bool:
    """A converter may merge it into the weights of a neighbour."""
    return kind(step) in ("norm", "add", "multiply") and len(set(step.sources)) == 1

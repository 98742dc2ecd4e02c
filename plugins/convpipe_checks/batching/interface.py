"""What a signature alone says about joining requests on the first axis."""

from convpipe import Signature


def obstacle(signature: Signature) -> str | None:
    """Why requests cannot be joined, or their answers split."""
    if not signature.inputs:
        return "the model has no inputs"
    for spec in (*signature.inputs, *signature.outputs):
        if spec.shape == ():
            return f"'{spec.name}' is a scalar"
        if spec.shape and spec.shape[0] is not None:
            return f"the first axis of {spec} has a fixed size"
    return None

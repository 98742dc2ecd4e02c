"""Put a model's files where both servers look for them: `<name>/1/`."""

from pathlib import Path

from convpipe import Context, InputError, Model, RuntimeView
from convpipe_serving import limits

_LIBRARIES = (".so", ".dylib", ".dll")


def loaded(ctx: Context, model: Model) -> RuntimeView:
    """The model as its runtime reads it, on the device that the checks ran on."""
    view = ctx.backend(model).view
    assert view
    seen = view(model, model.device or ctx.device)
    limits.demand_known_shapes(seen.signature)
    if seen.keeps_state:
        raise InputError(
            "The IR keeps a state from call to call, which a server would share among its clients. "
            "Export it with that state as an input NAME and an output NAME_next."
        )
    return seen


def libraries(model: Model) -> list[str]:
    """Those that hold its custom operations."""
    return sorted(file.name for file in model.path.iterdir() if file.suffix in _LIBRARIES)


def fill(ctx: Context, model: Model, name: str) -> Path:
    """Returns the entry file's path within the package."""
    ctx.keep(model.path, f"{name}/1")
    outputs = {spec.name for spec in model.signature.outputs}
    if state := [spec.name for spec in model.signature.inputs if f"{spec.name}_next" in outputs]:
        ctx.warn(
            f"A server keeps no state for '{name}'. Each client sends {', '.join(state)} itself: "
            "zeros at first, and from then on its last answer's NAME_next."
        )
    return Path(name, "1", model.entry)

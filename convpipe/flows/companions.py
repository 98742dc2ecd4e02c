"""Give a loaded model the companions that lie beside its file."""

from dataclasses import replace
from pathlib import Path

from convpipe.files.companions import beside_a_config
from convpipe.files.evidence_file import Evidence
from convpipe.sdk.artifacts import Model
from convpipe.sdk.context import Context, FlowContext
from convpipe.sdk.stages import stage


@stage("load.companions", internal=True)
def attach(ctx: Context, model: Model, files: dict[str, Path]) -> Model:
    """Part of `load`: the same model, with these files as its companions."""
    ctx.keep(model.path)
    new = {name: file for name, file in files.items() if not (ctx.out / name).exists()}
    for name, file in new.items():
        ctx.keep(file, name)
    return replace(model, path=ctx.out, companions=tuple(sorted(new)))


def with_companions(
    ctx: FlowContext, model: Model, path: Path, published: Evidence | None
) -> Model:
    """Where a model has evidence, that alone decides: the folder may hold another's files too."""
    if model.companions:  # Its loader took them, with the rest of its folder.
        if published and (changed := [f for f in published.digests if not published.is_intact(f)]):
            names = ", ".join(file.name for file in changed)
            ctx.warn(f"Changed or missing since {path.name} was published: {names}.")
        return model
    if published:
        files = _as_published(ctx, published, path)
    else:
        files = beside_a_config(path.parent) if path.is_file() else {}
    if not files:
        return model
    ctx.note(f"Took its companions: {', '.join(files)}.")
    attached: Model = ctx.submit(attach, model=model, files=files).result()
    return attached


def _as_published(ctx: FlowContext, published: Evidence, path: Path) -> dict[str, Path]:
    if published.companions and not all(map(published.is_intact, published.graph_files)):
        ctx.warn(
            f"{path.name} is not the model that {path.name}.json describes, so the companions "
            "that are listed there were left out. Delete that file if they are its own."
        )
        return {}
    if changed := _changed(published):
        ctx.warn(
            f"Changed or missing since {path.name} was published, and so left out: "
            f"{', '.join(changed)}. Put them back, or convert the model again."
        )
    return {name: file for name, file in published.companions.items() if name not in changed}


def _changed(published: Evidence) -> list[str]:
    return [name for name, file in published.companions.items() if not published.is_intact(file)]

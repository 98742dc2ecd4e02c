"""`cache info`, `cache prune` and `cache verify`."""

from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ByteSize, TypeAdapter, ValidationError

from convpipe.cli.flags import flag
from convpipe.cli.help_layout import Command, Group
from convpipe.cli.plugins import Json
from convpipe.cli.printing import say, say_json
from convpipe.errors import InputError

if TYPE_CHECKING:
    from convpipe.engine.cache.store import Store

app = typer.Typer(
    cls=Group,
    no_args_is_help=True,
    rich_markup_mode=None,
    help="""Show, shrink or check the cache of earlier results.

    convpipe keeps the result of each step, so that a later run need not repeat it. Removing
    entries costs only that time. Set CONVPIPE_CACHE_DIR to keep the cache in another folder.
    """,
)


@app.command(cls=Command)
def info(json: Json = False) -> None:
    """Show where the cache is, and how large.

    Set CONVPIPE_CACHE_DIR to keep it in another folder.
    """
    _report(_store(), "", {}, json)


@app.command(cls=Command)
def prune(
    days: Annotated[
        float,
        flag(
            "--older-than",
            "DAYS",
            "Remove the entries that were not used for this many days.",
            "30",
            min=0,
        ),
    ] = 30,
    max_size: Annotated[
        str | None,
        flag(
            "--max-size",
            "SIZE",
            "Then remove more, until the cache is within a size such as 5GB.",
            "no limit",
        ),
    ] = None,
    everything: Annotated[
        bool, flag("--all", None, "Remove every entry, whatever its age.", "only the old ones")
    ] = False,
    json: Json = False,
) -> None:
    """Remove old entries from the cache.

    Entries that a run is using stay, as do the models in your output folders.
    """
    from convpipe.engine.cache import upkeep

    try:
        limit = None if max_size is None else TypeAdapter(ByteSize).validate_python(max_size)
    except ValidationError:
        raise InputError(f"--max-size takes a size such as 500MB, not '{max_size}'.") from None
    store = _store()
    removed = upkeep.prune(store, older_than_s=0 if everything else days * 86400, max_bytes=limit)
    _report(store, f"Removed {removed} entries. ", {"removed": removed}, json)


@app.command(cls=Command)
def verify(json: Json = False) -> None:
    """Read every entry of the cache, and remove the damaged ones.

    It exits with 1 if there were any. The next run that needs them makes them again.
    """
    from convpipe.engine.cache import upkeep

    damaged = len(upkeep.verify(store := _store()))
    news = f"Removed {damaged} damaged entries. " if damaged else "No entry is damaged. "
    _report(store, news, {"damaged": damaged}, json)
    raise typer.Exit(1 if damaged else 0)


def _store() -> "Store":
    from convpipe.engine.cache.store import Store, default_folder

    return Store(default_folder())


def _report(store: "Store", news: str, facts: dict[str, int], json: bool) -> None:
    from convpipe.engine.cache import upkeep

    usage = upkeep.usage(store)
    if json:
        say_json({"folder": str(store.folder), **vars(usage), **facts})
    else:
        size = ByteSize(usage.bytes).human_readable(decimal=True, separator=" ")
        say(f"{news}{store.folder} holds {usage.entries} entries in {size}.")

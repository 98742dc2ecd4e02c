"""`cache info`, `cache prune` and `cache verify`."""

from typing import TYPE_CHECKING, Annotated

import typer
from pydantic import ByteSize, TypeAdapter, ValidationError

from convpipe.cli.plugins import Json
from convpipe.cli.printing import say, say_json
from convpipe.errors import InputError

if TYPE_CHECKING:
    from convpipe.engine.cache.store import Store

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Look after the cache.")


@app.command()
def info(json: Json = False) -> None:
    """Show where the cache is, and how large."""
    _report(_store(), "", {}, json)


@app.command()
def prune(
    days: Annotated[
        float, typer.Option("--older-than", min=0, metavar="DAYS", help="Not used for this long.")
    ] = 30,
    max_size: Annotated[
        str | None, typer.Option(metavar="SIZE", help="Then shrink it to a size such as 5GB.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Remove every entry.")] = False,
    json: Json = False,
) -> None:
    """Remove old entries. Those that a running pipeline uses stay."""
    from convpipe.engine.cache import upkeep

    try:
        limit = None if max_size is None else TypeAdapter(ByteSize).validate_python(max_size)
    except ValidationError:
        raise InputError(f"--max-size takes a size such as 500MB, not '{max_size}'.") from None
    store = _store()
    removed = upkeep.prune(store, older_than_s=0 if everything else days * 86400, max_bytes=limit)
    _report(store, f"Removed {removed} entries. ", {"removed": removed}, json)


@app.command()
def verify(json: Json = False) -> None:
    """Read every entry, and remove the damaged ones. Exits with 1 if there were any."""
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

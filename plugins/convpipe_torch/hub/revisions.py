"""Which commit a name on the hub stands for. It runs in the main process, before any cache key."""

import importlib.util
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from convpipe import FlowContext, InputError

_FILE = "config.json"
_SECONDS = 10


@dataclass(frozen=True)
class _Revision:
    commit: str
    trouble: str | None = None
    """Why the hub gave no answer, so that this is only the last commit that was seen."""


def pinned(ctx: FlowContext, given: str) -> dict[str, Any]:
    """The options of `hf.read` for NAME or NAME@REVISION: a folder, or a name and a commit."""
    name, _, revision = given.partition("@")
    # As in Transformers, a folder comes before the hub.
    for folder in (Path(text).absolute() for text in (given, name) if text and Path(text).is_dir()):
        ctx.note(f"{given} is the folder {folder}, so the hub was not asked.")
        return {"path": folder}
    if not importlib.util.find_spec("huggingface_hub"):
        return {"name": name}  # The run then says what to install.
    found = _resolve(name, revision or "main")
    if found.trouble:
        ctx.warn(
            f"Took {given} at {found.commit}, the last commit that was seen, since "
            f"{found.trouble}. There may be a newer one."
        )
    ctx.result.update(repository=name, revision=found.commit)
    return {"name": name, "commit": found.commit}


def _resolve(name: str, revision: str) -> _Revision:
    if re.fullmatch(r"[0-9a-f]{40}", revision):
        return _Revision(revision)
    hub = _client()
    try:
        commit = _ask(name, revision)
        if commit != _last_seen(name, revision):
            hub.hf_hub_download(name, _FILE, revision=revision)  # Its cache then remembers it.
    except hub.errors.HFValidationError as error:
        raise InputError(f"{name} is no folder, and no name on the hub. Check it.") from error
    except hub.errors.RevisionNotFoundError as error:
        raise InputError(f"{name} has no revision '{revision}'. Check it on the hub.") from error
    except hub.errors.RemoteEntryNotFoundError as error:
        raise InputError(f"{name} has no {_FILE}, so it is no Transformers model.") from error
    except Exception as error:
        trouble, advice = _explained(error)
        if seen := _last_seen(name, revision):
            return _Revision(seen, trouble)
        raise InputError(f"{name} cannot be loaded: {trouble}. {advice}") from error
    return _Revision(commit)


def can_download(name: str, commit: str) -> bool:
    """Asking once spares the retries that the client would make for each file."""
    try:
        return bool(_ask(name, commit))
    except Exception:
        return not _last_seen(name, commit)


def _ask(name: str, revision: str) -> str:
    url = _client().hf_hub_url(name, _FILE, revision=revision)
    if commit := _client().get_hf_file_metadata(url, timeout=_SECONDS).commit_hash:
        return str(commit)
    raise ConnectionError  # Something other than the hub has answered.


def _last_seen(name: str, revision: str) -> str | None:
    file = _client().try_to_load_from_cache(name, _FILE, revision=revision)
    return Path(file).parent.name if isinstance(file, str) else None


def _explained(error: Exception) -> tuple[str, str]:
    if getattr(getattr(error, "response", None), "status_code", None) in (401, 403, 404):
        advice = "Check the name. For a private or gated model, run `hf auth login`."
        return "the hub does not have it, or does not let you see it", advice
    if isinstance(error, _client().errors.OfflineModeIsEnabled):
        return "HF_HUB_OFFLINE is set", "Unset it once, or name a local folder."
    return "the hub cannot be reached", "Check the connection, or name a local folder."


def _client() -> Any:
    os.environ["HF_HUB_DISABLE_TELEMETRY"] = "1"
    import huggingface_hub
    import huggingface_hub.errors

    return huggingface_hub

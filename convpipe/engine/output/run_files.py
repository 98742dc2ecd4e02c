"""The files that describe a run in its output folder: the record, the report and the logs."""

import contextlib
import re
from pathlib import Path

from convpipe import report
from convpipe.engine.output.journal import back_up
from convpipe.errors import summarise
from convpipe.files.json_values import read_json, write_json, write_whole
from convpipe.sdk.events import RunRecord, StageRecord


def save_record(run: RunRecord, file: Path) -> None:
    if file.is_file() and (not _is_record(file) or str(file) in run["sources"]):
        back_up(file)
    write_json(file, run)


def save_report(run: RunRecord, output: Path, templates: Path) -> None:
    """A failure is only a warning, since the record must still be written."""
    file = output / report.NAME
    try:
        page = report.render(run, templates)
        if file.is_file() and (not report.is_report(file) or str(file) in run["sources"]):
            back_up(file)
        write_whole(file, page)
        run["report"] = report.NAME
    except (Exception, KeyboardInterrupt) as error:
        cause = f"{error.strerror}." if isinstance(error, OSError) else summarise(error)
        run["report"] = None
        run["warnings"].append(f"{file} cannot be written: {cause}")
        with contextlib.suppress(OSError):  # An earlier run's verdict would mislead.
            if report.is_report(file) and str(file) not in run["sources"]:
                file.unlink()


def add_to_log(record: StageRecord, output: Path, text: bytes) -> None:
    name = re.sub(r"[^\w.#-]", "_", record["id"].replace("/", "--"))[-200:]
    file = output / "logs" / f"{name}.log"
    mark = output / ".convpipe" / "logs" / file.name  # A log's text cannot tell who wrote it.
    with contextlib.suppress(OSError):  # A lost log must not fail the stage.
        file.parent.mkdir(exist_ok=True)
        if not mark.exists():
            mark.parent.mkdir(parents=True, exist_ok=True)
            if file.is_file():
                back_up(file)
            mark.touch()
        with file.open("ab" if record["log"] else "wb") as log:
            log.write(text)
        record["log"] = f"logs/{file.name}"


def _is_record(file: Path) -> bool:
    try:
        return {"version", "stages", "exit_status"} <= set(read_json(file))
    except (ValueError, TypeError):
        return False

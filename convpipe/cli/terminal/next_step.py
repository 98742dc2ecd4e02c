"""What to do after a run."""

import shlex
from pathlib import Path

from convpipe.cli.printing import short_paths
from convpipe.errors import CheckError, InputError, StageError
from convpipe.sdk.events import RunRecord

_LIMITS = {"evaluate": ("max_drop", "min", "max"), "bench": ("baseline", "max_latency")}
"""The options that make a job a check. Without them, it only measures."""
_AFTER_A_FAILED_CHECK = {
    "convert": "Look in the report for what differs. Another target (--to) may fare better.",
    "compare": "Do not rely on the candidate until that is explained. The report has the details.",
    "evaluate": "Look in the report for the scores, and for the samples that changed.",
    "bench": "Run it again on a quiet machine, or look for a faster form with `convpipe optimize`.",
    "optimize": "Look in the report for why each variant lost.",
    "verify": "Do not serve a model that fails here.",
    None: "Look in the report for what differs, and where.",
}


def after(command: str | None, run: RunRecord) -> str:
    """Empty if there is nothing to add. `command` is None for the user's own pipeline."""
    status = run["exit_status"]
    if status == 0:
        return _after_passing(command, run)
    if is_inconclusive(run):
        return "Follow the error's advice. Nothing shows yet whether the model is right."
    if status == CheckError.exit_status:
        return _AFTER_A_FAILED_CHECK.get(command, "")
    if status not in (InputError.exit_status, StageError.exit_status):
        return ""
    if not command:
        return "Mend that, and run it again. The stages that passed are cached."
    if status == InputError.exit_status:
        return f"Mend that, and run it again. `convpipe {command} --help` explains the flags."
    return "If the error names no way out, add -v to see the libraries' own messages."


def is_inconclusive(run: RunRecord) -> bool:
    checks = {stage["result"].get("verdict") for stage in run["stages"]}
    is_open = "inconclusive" in checks and "failed" not in checks
    return is_open and run["exit_status"] == CheckError.exit_status


def only_measures(command: str | None, run: RunRecord) -> bool:
    if command not in _LIMITS:
        return False
    jobs = (stage["arguments"] for stage in run["stages"] if stage["id"] == command)
    return all(job.get(name) is None for job in jobs for name in _LIMITS[command])


def typed(*words: object) -> str:
    """A command, ready to paste."""
    return f"`convpipe {shlex.join(short_paths(str(word)) for word in words)}`"


def _after_passing(command: str | None, run: RunRecord) -> str:
    output = Path(run["output"] or "")
    verdicts = {item.get("verdict") for item in run["published"]}
    if "unverified" in verdicts:
        return "Nothing shows that an unverified model is right. Check it before you ship it."
    if "passed" in verdicts:
        shipping = f"To ship it, copy the folder, and run {typed('verify', output)} there."
        if command != "convert" or run["cells"]:
            return shipping
        made = {stage["id"]: stage["artifact"] or {} for stage in run["stages"]}
        models = (item for item in run["published"] if "signature" in made[item["stage"]])
        timing = typed("bench", *(output / item["path"] for item in models))
        return f"Time it with {timing}.\n{shipping}"
    if command == "bench":
        record = shlex.quote(short_paths(str(output / "run.json")))
        return f"To hold a later run to these times, give it `--baseline {record}`."
    if only_measures(command, run):
        return "No limit was set. To fail on a loss of accuracy, add --max-drop or --min."
    if command in ("compare", "evaluate"):
        return "To compare their speed, give the same models to `convpipe bench`."
    return ""

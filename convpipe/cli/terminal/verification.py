"""What `verify` prints when it passes."""

import sys
from pathlib import Path

from convpipe.cli.terminal.screen import Screen
from convpipe.cli.terminal.summary import Summary
from convpipe.files.evidence_file import EVIDENCE_ENDING, Evidence
from convpipe.sdk.events import RunRecord
from convpipe.sdk.results import Verification


def show(record: RunRecord) -> None:
    screen = Screen(sys.stdout)
    found = Verification.from_json(record["stages"][0]["result"])
    for model in found.models:
        screen.say(f"{model.path}: {model.message}")
        if (evidence := Evidence.of(Path(model.path))) and evidence.has_caveats:
            screen.detail(
                f"Its conversion had caveats, which are in {model.path}{EVIDENCE_ENDING}."
            )
    screen.paragraph()
    Summary(screen, record, "verify").warnings()
    screen.paragraph()
    replayed = sum(bool(model.replay and model.replay.calls) for model in found.models)
    parts = [f"{_models(replayed)} verified on {found.device}"] if replayed else []
    if only_hashed := len(found.models) - replayed:
        parts.append(f"{_models(only_hashed)} intact, but not run")
    screen.say(f": {'; '.join(parts)}.", "Passed", "bold green")
    advice = "Serve these files, or open one in Python with `convpipe.load(PATH)`."
    if only_hashed:
        advice = "Before you serve a model that was not run here, try it on your own data."
    screen.say(advice, "Next: ", "bold")


def _models(count: int) -> str:
    return "1 model is" if count == 1 else f"{count} models are"

"""Whether a page still shows what a command prints, on whichever machine.

Numbers, the wrapping of lines and the order of steps that run side by side may all differ. So two
outputs agree if they have the same words, each as often.
"""

import re
from collections import Counter

from convpipe import CheckError
from transcripts.following import Outcome

_OF_THE_MACHINE = re.compile(
    r"""
    ^Still\ (?s:.*?)\(\d+\s+s\)(?s:.*?)\.$(\s+\d+\s+more\s+under\s+way\.)?  # a slow step's progress
    | ^Warning:\ Left\ to\ its\ defaults.*(\n\ .*)*  # on a processor with bf16
    | Its\ conversion\ had\ caveats,\s+which\s+are\s+in\s+\S+  # of which that warning is one
    | ^Warning:\ On\ \d+\ of.*(\n\ .*)*  # where a processor rounds otherwise
    | On\ \d+\ more,\ with\ made-up\ inputs,[^.]*\.  # the same
    | (?<=\])\s+\([^)]*\)  # the kind of input on which a wrong model was furthest off
    | \b[0-9a-f]{40}\b  # a hub model's latest commit
    | (?<!\w)\d[\d.,]*(e[-+]?\d+)?  # a number
    """,
    re.MULTILINE | re.VERBOSE,
)


def agrees(outcome: Outcome) -> bool:
    command, shown, printed = outcome.command.text, outcome.command.output, outcome.output
    if "--baseline" in command and outcome.status == CheckError.exit_status:
        return "slower than the baseline" in " ".join(printed.split())  # On a busy machine.
    if outcome.failed:
        return False
    if command == "echo $?":
        return printed == shown
    if command.startswith(("convpipe bench", "convpipe optimize")):
        return _outline(printed) == _outline(shown)
    return _words(printed) == _words(shown)


def _words(output: str) -> Counter[str]:
    return Counter(re.findall(r"\w+|\?", _OF_THE_MACHINE.sub(" ", output)))


def _outline(output: str) -> set[str]:
    """Times decide the rest: the first word of each part, and the titles of a table's columns."""
    found = re.findall(
        r"^(?!Warning|Still|While)\S+|^  (?:Model|Variant)  .*", output, re.MULTILINE
    )
    return set(_words("\n".join(found)))

"""Run a part of the mutation job. In bench/: `python -m mutation --model tabular --mode data`."""

import argparse
import logging
import time
from pathlib import Path

from mutation import scoring
from mutation.cases import FOLDER, LIMITS, MODELS, SETS, cases_of

parser = argparse.ArgumentParser(prog="python -m mutation", description=__doc__)
parser.add_argument("--set", choices=SETS, default=SETS[0])
parser.add_argument("--model", choices=MODELS, nargs="+", default=MODELS)
parser.add_argument("--precision", choices=LIMITS, nargs="+", default=LIMITS)
parser.add_argument("--mode", choices=scoring.MODES, nargs="+", default=scoring.MODES)
parser.add_argument("--name", nargs="+", default=[""], help="parts of MODEL/FAULT/FORM")
parser.add_argument("--honest", action="store_true", help="only the honest candidates")
parser.add_argument("--list", action="store_true", help="build and list the cases, and stop")
parser.add_argument("--verbose", action="store_true", help="print each verdict")
parser.add_argument("--folder", type=Path, default=FOLDER, help="where built models are kept")
options = parser.parse_args()
logging.getLogger().setLevel(logging.ERROR)  # The quantiser gives advice for every model.

chosen = [
    case
    for model in options.model
    for case in cases_of(options.folder, options.set, model)
    if case.precision in options.precision
    and any(name in str(case) for name in options.name)
    and not (options.honest and case.fault)
]
if options.list:
    for case in chosen:
        note = "" if case.counts else ", left out"
        print(f"{case}: changes {case.changed_rows} rows, agrees on {case.agreement:.1%}{note}")
else:
    for mode in options.mode:
        start, outcomes = time.monotonic(), []
        for outcome in scoring.judge(
            options.folder / options.set, [c for c in chosen if c.counts], mode
        ):
            outcomes.append(outcome)
            if options.verbose:
                print(f"{outcome.case}: {outcome.status}. {outcome.message}", flush=True)
        print(f"== {options.set} set, {mode}, {time.monotonic() - start:.0f} s")
        print(scoring.summary(outcomes), flush=True)

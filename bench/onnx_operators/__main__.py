"""Run ONNX's operator tests. In bench/: `python -m onnx_operators --all --name resize`."""

import argparse
from collections import Counter

from onnx_operators import cases, scoring

parser = argparse.ArgumentParser(prog="python -m onnx_operators", description=__doc__)
parser.add_argument("--all", action="store_true", help="every case, and not a sample")
parser.add_argument("--count", type=int, default=150, help="the size of the sample")
parser.add_argument("--seed", type=int, default=0, help="chooses the sample")
parser.add_argument("--name", nargs="+", default=[""], help="parts of the cases' names")
parser.add_argument("--no-example", action="store_true", help="hide the inputs from the check")
options = parser.parse_args()

every, left_out = cases.collect()
chosen = every if options.all else cases.sample(every, options.count, options.seed)
chosen = [case for case in chosen if any(part in case.name for part in options.name)]
counts = Counter()
for outcome in scoring.judge(chosen, with_example=not options.no_example):
    counts[outcome.status] += 1
    if outcome.status != "right":
        print(f"{outcome.name}: {outcome.status}. {outcome.message[:400]}", flush=True)
print(f"Of {len(chosen)} cases: {dict(counts)}. Left out: {dict(left_out)}.")

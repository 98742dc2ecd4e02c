"""The line that says how a table was read."""

from collections.abc import Mapping, Sequence
from itertools import groupby

from convpipe_checks.data.options import Options
from convpipe_checks.data.tables.column import Column
from convpipe_checks.data.tables.table import Table

_MOST_LISTED = 8


def line(
    table: Table, inputs: Mapping[str, Sequence[Column]], label: Column | None, options: Options
) -> str:
    taken = len(options.rows(table.count))
    rows = f"{taken:,} of the {table.count:,}" if taken < table.count else f"{taken:,}"
    parts = [f"{name} from {listed(columns)}" for name, columns in inputs.items()]
    if len(parts) > _MOST_LISTED:
        parts[_MOST_LISTED - 1 :] = [f"{len(parts) - _MOST_LISTED + 1} more inputs"]
    if options.labels:
        parts.append(f"labels from {label}" if label else "no labels (see --label-column)")
    said = f"Read {rows} row{'s' * (table.count != 1)} of {table.path.name}: {'; '.join(parts)}."
    used = {label, *(column for columns in inputs.values() for column in columns)}
    spare = [c for c in table.columns if c not in used and (c.name or not c.is_blank)]
    left_out = [listed(spare)] if spare else []
    for reason in dict.fromkeys(table.left_out.values()):
        lines = [number for number, own in table.left_out.items() if own == reason]
        left_out.append(f"{reason} ({_lines(lines)})")
    return f"{said} Left out: {'; '.join(left_out)}." if left_out else said


def listed(columns: Sequence[Column]) -> str:
    if len(columns) > 1 and not any(column.name for column in columns):
        return f"columns {_runs([column.index for column in columns])}"
    if len(columns) > _MOST_LISTED:
        return f"{columns[0]}, {columns[1]}, ... {columns[-1]} ({len(columns):,} columns)"
    return ", ".join(map(str, columns))


def _lines(numbers: list[int]) -> str:
    return f"line{'s' * (len(numbers) > 1)} {_runs(sorted(numbers))}"


def _runs(numbers: list[int]) -> str:
    groups = groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0])
    runs = [[number for _, number in group] for _, group in groups]
    shown = [f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs]
    return ", ".join(shown[:_MOST_LISTED]) + (", ..." if shown[_MOST_LISTED:] else "")

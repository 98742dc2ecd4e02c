"""Fit tables to the screen."""

from collections.abc import Sequence
from itertools import zip_longest
from typing import Any

from convpipe.cli.printing import table
from convpipe.cli.terminal.wrapping import wrap
from convpipe.sdk import results


def of_result(result: dict[str, Any], width: int) -> str:
    """A result's table. It is empty if there is none."""
    whole = table(rows := result.get("table") or [], "  ")
    if _width(whole) <= width:
        return whole
    if isinstance(search := results.read(result), results.Search):
        return with_text_last(_in_brief(search), width, "  ")
    return in_blocks(rows, width, "  ")


def in_blocks(rows: Sequence[Sequence[Any]], width: int, indent: str = "") -> str:
    """The columns that do not fit follow in another block, which repeats the first."""
    first, *others = zip_longest(*rows, fillvalue="")

    def drawn(columns: list[tuple[Any, ...]]) -> str:
        return table(list(zip(first, *columns, strict=True)), indent)

    blocks: list[list[tuple[Any, ...]]] = [[]]
    for column in others:
        if blocks[-1] and _width(drawn([*blocks[-1], column])) > width:
            blocks.append([])
        blocks[-1].append(column)
    return "\n\n".join(map(drawn, blocks))


def with_text_last(rows: Sequence[Sequence[str]], width: int, indent: str = "") -> str:
    """The last column is text. It wraps within its column or, if that is narrow, below its row."""
    heads = table([[*row[:-1], "|"] for row in rows], indent).splitlines()
    lines = []
    for head, row in zip((head[:-1] for head in heads), rows, strict=True):
        within = wrap(row[-1], width, " " * len(head)).splitlines()
        below = wrap(row[-1], width, f"{indent}    ").splitlines()
        if len(within) <= 2 * len(below) and _width("\n".join(within)) <= width:
            lines.append((head + "\n".join(within).lstrip()).rstrip())
        else:
            lines += [head.rstrip(), *below]
    return "\n".join(lines)


def _in_brief(search: results.Search) -> list[list[str]]:
    """The report has the intervals and the other columns."""
    rows = [["Variant", "ms", "Speed", "Drop", "Outcome"]]
    for variant in search.variants:
        score = variant.accuracy
        rows.append(
            [
                variant.name,
                f"{variant.latency.p50_ms:.3g}" if variant.latency else "",
                _speed(variant),
                f"{variant.drop:.4f}" if score and score.interval else "",
                variant.outcome,
            ]
        )
    return rows


def _speed(variant: results.VariantOutcome) -> str:
    if not (ratio := variant.speedup_over_default):
        return ""
    return f"~{ratio:.1f}x" if variant.is_timed_roughly else f"{ratio:.2f}x"


def _width(text: str) -> int:
    return max(map(len, text.splitlines()), default=0)

"""A diagnosis in a few lines."""

from typing import Any

_ORIGINS = {
    "rewrite": "with convpipe's own rewrite or capture of the graph",
    "converter": "with the converter",
    "precision": "with lower precision",
}


def message(result: dict[str, Any], remarks: list[str]) -> str:
    lines = []
    if first := result["first_divergence"]:
        fused = ", ".join(f"'{name}'" for name in first["fused_with"][:4])
        fused += f" or {more} more" if (more := len(first["fused_with"][4:])) else ""
        also = f", or {fused}, which the candidate has as one with it" if fused else ""
        lines.append(
            f"The first wrong layer is '{first['layer']}' ({first['operation']}){also}. "
            f"The error jumps there from {first['before']:.2g} to {first['after']:.2g}."
        )
    lines += remarks
    if ranking := result.get("ranking"):
        worst = ", ".join(f"'{row['layer']}' ({row['added']:.2g})" for row in ranking[:3])
        lines.append(f"The layers that add the most error: {worst}.")
    if origin := result["origin"]:
        where = f", in {origin['stage']}" if origin["stage"] else ""
        lines.append(f"The difference came in {_ORIGINS[origin['kind']]}{where}.")
    lines += [f"Likely cause: {cause['name']}. {cause['remedy']}" for cause in result["causes"]]
    if matched := result.get("matched"):
        lines.append(
            f"Matched {matched['by_name'] + matched['by_value']} of {matched['of']} layers: "
            f"{matched['by_name']} by name, {matched['by_value']} by shape and value."
        )
    return "\n".join(lines) or "No layer can be named."


def table(ranking: list[dict[str, Any]]) -> list[list[str]]:
    figures = ("before", "after", "added")
    rows = ([r["layer"], r["operation"], *(f"{r[key]:.2g}" for key in figures)] for r in ranking)
    return [["Layer", "Operation", "Error before", "After", "Added"], *rows]

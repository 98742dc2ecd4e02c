"""A diagnosis in a few lines."""

from dataclasses import replace

from convpipe import results

_ORIGINS = {
    "rewrite": "with convpipe's own rewrite or capture of the graph",
    "converter": "with the converter",
    "precision": "with lower precision",
}


def with_message(found: results.Diagnosis, remarks: list[str]) -> results.Diagnosis:
    if found.ranking:
        worst = ", ".join(f"'{row.layer}' ({row.added:.2g})" for row in found.ranking[:3])
        remarks = [*remarks, f"The layers that add the most error: {worst}."]
    lines = []
    if first := found.first_divergence:
        fused = ", ".join(f"'{name}'" for name in first.fused_with[:4])
        fused += f" or {more} more" if (more := len(first.fused_with[4:])) else ""
        also = f", or {fused}, which the candidate has as one with it" if fused else ""
        lines.append(
            f"The first wrong layer is '{first.layer}' ({first.operation}){also}. "
            f"The error jumps there from {first.before:.2g} to {first.after:.2g}."
        )
    lines += remarks
    if origin := found.origin:
        lines.append(f"The difference came in {_ORIGINS[origin.kind]}.")
    lines += [f"Likely cause: {cause.name}. {cause.remedy}" for cause in found.causes]
    if matched := found.matched:
        lines.append(
            f"Matched {matched.by_name + matched.by_value} of {matched.of} layers: "
            f"{matched.by_name} by name, {matched.by_value} by shape and value."
        )
    if not lines:
        lines = remarks = ["No layer can be named."]
    return replace(found, message="\n".join(lines), remarks=tuple(remarks))


def table(ranking: list[results.RankedLayer]) -> list[list[str]]:
    rows = (
        [r.layer, r.operation, *(f"{x:.2g}" for x in (r.before, r.after, r.added))] for r in ranking
    )
    return [["Layer", "Operation", "Error before", "After", "Added"], *rows]

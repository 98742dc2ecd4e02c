"""What a search tells its user: the table, the choice, and what comes with it."""

from dataclasses import replace

from convpipe import CheckError, Generator, results
from convpipe_checks.bench import tables
from convpipe_checks.bench.limits import takes
from convpipe_checks.evaluate import limits
from convpipe_checks.optimize.search import NO_TIME, VariantSearch, earns_its_place, is_slower
from convpipe_checks.optimize.variants import Variant, speedup


def report(search: VariantSearch, best: Variant) -> None:
    """Raises CheckError, once the table is in the result, if even the best is too slow."""
    ctx, plain = search.ctx, search.in_the_running[0]
    default = search.default if search.default and search.default.in_turns else plain
    shown = [search.source, *search.found]
    if default not in shown:
        shown.insert(1, default)
    rows = [_row(search, variant, best, plain, default) for variant in shown]
    found = results.Search(
        metric=search.metric,
        max_drop=search.judging["max_drop"],
        chosen="" if search.is_too_slow(best) else best.name,
        variants=rows,
        table=_table(search, shown, rows, best, default),
        max_latency_ms=search.max_latency,
        default=default.name,
    )
    ctx.result.update(found.to_json())
    if search.is_too_slow(best):
        raise _missed_limit(search, best)
    assert best.model and best.accuracy and best.time and search.source.model
    if search.max_latency:
        ctx.note(f"{takes(best.time.row, search.max_latency)}.")
    ctx.note(_choice(best, plain, default, is_default_timed=default is search.default))
    if untried := sum(variant.lost == NO_TIME for variant in search.found):
        ctx.warn(
            f"The time budget ran out with {untried} of {len(search.found)} variants untried, and "
            "one of them may be faster. Raise --time-budget: what was built is cached."
        )
    most = limits.drops(best.accuracy.metrics[search.metric], ctx.metric(search.metric))[2]
    # An f32 winner has passed `validate`, which says more than the samples' labels can.
    if most > found.max_drop and best.model.precision != "f32":
        ctx.warn(
            "The measured drop and the expected one are within the budget, but the true one "
            f"may be {most:.4f}. More samples would tell."
        )
    if best.made_from and (own := _settings_beyond(best, best.made_from)):
        ctx.warn(f"Open the chosen model with {own}.")
    taken = best.model.signature.inputs
    if best.is_static and taken != search.source.model.signature.inputs:
        shapes = ", ".join(map(str, taken))
        ctx.warn(f"The model takes only {shapes}. --keep-shapes keeps its dynamic axes.")


def _settings_beyond(variant: Variant, other: Variant) -> str:
    assert variant.model and other.model
    settings, usual = variant.model.settings, other.model.settings
    return ", ".join(f"{name} {own}" for name, own in settings.items() if usual.get(name) != own)


def _choice(best: Variant, plain: Variant, default: Variant, is_default_timed: bool) -> str:
    usual = f"plain f32 on {plain.name}" if plain.is_plain else plain.name
    if default is not plain:
        peer = f"{plain.name} at its defaults ({_settings_beyond(default, plain)})"
    elif is_default_timed:
        peer = f"{usual}, which is its default here"
    else:
        peer = f"{usual}, whose default settings fail here"
    ratio = _ratio(best, default)
    doubt = ", but the machine was too noisy to tell" if ratio.endswith(tables.DOUBT) else ""
    against = f"{ratio.removesuffix(tables.DOUBT)} times as fast as {peer}{doubt}"
    if best is plain:
        text = f"Nothing within the accuracy budget clearly beats {usual}."
        return text if default is plain else f"{text} It is {against}."
    assert best.model
    needs = " and ".join(best.model.processor_needs)
    portable = f" It needs {needs}, and --portable rules that out." if needs else ""
    return f"Chose {best.name}: {against}.{portable}"


def _outcome(search: VariantSearch, variant: Variant, best: Variant, plain: Variant) -> str:
    if variant is search.source:
        return "the reference"
    if variant not in search.found:
        return "the runtime's default"
    if variant.lost:
        return variant.lost
    if search.is_too_slow(variant):
        return "over the latency limit"
    if variant is best:
        return "chosen"
    if is_slower(variant, best):
        return "slower"
    if variant is not plain and not earns_its_place(variant, plain):
        return "not clearly faster"
    if not variant.accuracy:
        return "not the fastest"
    is_further = f"{variant.distance:.4f}" != f"{best.distance:.4f}"
    return "as fast, but further from the source" if is_further else "as fast, and no closer"


def _row(
    search: VariantSearch, variant: Variant, best: Variant, plain: Variant, default: Variant
) -> results.VariantOutcome:
    latency = variant.time.row if variant.time else None
    if latency and variant is not plain and (ratio := speedup(variant, plain)):
        latency = tables.with_speedup(latency, *ratio)
    row = results.VariantOutcome(
        name=variant.name,
        outcome=_outcome(search, variant, best, plain),
        accuracy=variant.accuracy.metrics[search.metric] if variant.accuracy else None,
        latency=latency,
        speedup_over_default=_over_default(variant, default),
        is_timed_roughly=bool(latency and not variant.in_turns),
        processor_needs=variant.model.processor_needs if variant.model else (),
    )
    if not (variant.accuracy and row.accuracy and row.accuracy.interval):
        return row
    return replace(
        row,
        drop=limits.drops(row.accuracy, search.ctx.metric(search.metric))[0],
        expected_drop=variant.accuracy.expected_drop,
        distance=variant.accuracy.distance,
    )


def _table(
    search: VariantSearch,
    variants: list[Variant],
    rows: list[results.VariantOutcome],
    best: Variant,
    default: Variant,
) -> results.Table:
    assert best.accuracy
    metric = search.ctx.metric(search.metric)
    is_generator = isinstance(search.source.model, Generator)
    rates = tables.TOKEN_TITLES if is_generator else ()
    also = [name for name in best.accuracy.metrics if name != search.metric]
    forecast = ["Expected"] if is_generator else ["Expected", "Distance"]
    accuracy = [search.metric, "Drop (95% interval)", *forecast, *also]
    table = [["Variant", "p50 ms", *rates, "Speed-up", *accuracy, "MB", "Outcome"]]
    for variant, row in zip(variants, rows, strict=True):
        speed, own = row.latency, row.accuracy
        drop = limits.drops(own, metric) if own and own.interval else None
        figures = [row.expected_drop, row.distance][: len(forecast)]
        figures += [variant.accuracy.metrics[n].value if variant.accuracy else None for n in also]
        table.append(
            [
                variant.name,
                tables.short(speed.p50_ms) if speed else "",
                *([*map(tables.short, tables.token_figures(speed))] or [""] * len(rates)),
                "1" if variant is default else _ratio(variant, default),
                f"{own.value:.4f}" if own else "",
                "{:.4f} ({:.4f} to {:.4f})".format(*drop) if drop else "",
                *("" if figure is None else f"{figure:.4f}" for figure in figures),
                tables.short(speed.file_bytes / 1e6) if speed else "",
                row.outcome,
            ]
        )
    return table


def _over_default(variant: Variant, default: Variant) -> float | None:
    """A rough time is set against the default's best-known one, so that the table adds up."""
    if variant.in_turns and (ratio := speedup(variant, default)):
        return ratio[0]
    return default.median_ms / variant.median_ms if variant.time and default.time else None


def _ratio(variant: Variant, default: Variant) -> str:
    if variant.in_turns and default.in_turns and (ratio := speedup(variant, default)):
        return tables.speedup(tables.with_speedup(variant.in_turns.row, *ratio))
    rough = _over_default(variant, default)
    return f"{rough:.2g} (roughly)" if rough else ""


def _missed_limit(search: VariantSearch, fastest: Variant) -> CheckError:
    assert fastest.time and search.max_latency
    lines = [
        "No variant within the accuracy budget is fast enough.",
        f"At the fastest, {takes(fastest.time.row, search.max_latency)}.",
    ]
    if quick := [v for v in search.found if v.over_budget and not search.is_too_slow(v)]:
        lines.append(f"{quick[0].name} is fast enough, but needs a larger --max-drop.")
    if fastest.time.row.p50_interval_ms[0] <= search.max_latency:
        lines.append("The machine was too noisy to tell. Run it again.")
    if any(v.lost == NO_TIME for v in search.found):
        lines.append("Some variants were not built. Raise --time-budget.")
    return CheckError("\n".join(lines))

"""int8 with NNCF."""

from collections.abc import Iterable
from dataclasses import replace
from itertools import islice
from typing import Any

import nncf
import numpy as np
import openvino as ov
from nncf.quantization.advanced_parameters import AdvancedQuantizationParameters, OverflowFix

from convpipe import Batch, Context, Dataset, InputError, OpenVINOModel, UnsupportedError
from convpipe_openvino import prepending, runtime, size_guard

_DRAFT_SAMPLES = 2


def quantize(
    ctx: Context,
    model: OpenVINOModel,
    dataset: Dataset | None,
    samples: int,
    full_range: bool,
    draft: bool,
) -> OpenVINOModel:
    model = _with_range(ctx, model, full_range)
    network = _unguarded(model)
    settings = _settings(network, model, dataset, _DRAFT_SAMPLES if draft else samples, full_range)
    if draft:  # It compiles a model for each layer, and changes only the values of constants.
        settings["advanced_parameters"].disable_bias_correction = True
    return _saved(ctx, model, nncf.quantize(network, **settings))


def quantize_weights(ctx: Context, model: OpenVINOModel) -> OpenVINOModel:
    return _saved(ctx, model, nncf.compress_weights(_unguarded(model)))


def quantize_within(
    ctx: Context,
    model: OpenVINOModel,
    dataset: Dataset | None,
    samples: int,
    max_drop: float,
    metric_name: str | None,
    score: str | None,
    full_range: bool,
) -> OpenVINOModel:
    model = _with_range(ctx, model, full_range)
    network = _unguarded(model)
    settings = _settings(network, model, dataset, samples, full_range)
    assert dataset
    metric, plain = ctx.metric(metric_name or "agreement"), ctx.open(model)
    if metric.needs_labels and not dataset.labels:
        raise InputError(f"{metric.name} needs labels, and the data has none.")
    name = score or model.signature.outputs[0].name

    def rows(answers: Any, count: int) -> Any:
        return (
            np.array(answers[name])[None] if dataset.whole_calls else answers[name][:count].copy()
        )

    calls = islice(dataset.calls(model, 1), samples)
    items = [(inputs, batch, rows(plain(inputs), len(batch))) for inputs, batch in calls]

    judges = [metric, metric.guard] if metric.guard else [metric]

    def scores(compiled: Any, chosen: Iterable[Any]) -> list[float]:
        """By each judge, with higher as better."""
        batches = (
            Batch(
                samples=batch, output=rows(compiled(x), len(batch)), reference=y, predict=compiled
            )
            for x, batch, y in chosen
        )
        found = zip(*([judge.measure(batch) for judge in judges] for batch in batches), strict=True)
        return [
            judge.combine(np.concatenate(own)) * (1 if judge.higher_is_better else -1)
            for judge, own in zip(judges, found, strict=True)
        ]

    before = scores(plain, items)

    def measure(compiled: Any, chosen: Iterable[Any]) -> tuple[float, None]:
        """NNCF takes one number: the metric, less the largest drop by any judge."""
        drops = (old - new for old, new in zip(before, scores(compiled, chosen), strict=True))
        return before[0] - max(drops), None

    quantized = nncf.quantize_with_accuracy_control(
        network,
        validation_dataset=nncf.Dataset(items, lambda item: item[0]),
        validation_fn=measure,
        max_drop=max_drop,
        advanced_quantization_parameters=settings.pop("advanced_parameters"),
        **settings,
    )
    result = _saved(ctx, model, quantized)
    # NNCF gives up without saying so.
    drop = before[0] - measure(ctx.open(result), items)[0]
    if drop > max_drop + 1e-12:
        names = " or ".join(judge.name for judge in judges)
        raise UnsupportedError(f"NNCF got no closer than a drop of {drop:.4f} in {names}.")
    ctx.result["drop"] = drop
    return result


def _with_range(ctx: Context, model: OpenVINOModel, full_range: bool) -> OpenVINOModel:
    if not full_range:
        return model
    if "vnni" not in ctx.processor_features(model):
        raise UnsupportedError(
            "OpenVINO saturates on full-range int8 here, since it finds no VNNI on this "
            "processor. Leave 'full_range' out."
        )
    return replace(model, processor_needs=tuple(sorted({*model.processor_needs, "vnni"})))


def _unguarded(model: OpenVINOModel) -> Any:
    size_guard.remove(network := runtime.read(model.file))
    return network


def _settings(
    network: Any, model: OpenVINOModel, dataset: Dataset | None, samples: int, full_range: bool
) -> dict[str, Any]:
    if dataset is None:
        raise InputError("Quantising needs samples to calibrate with. Name a 'dataset' stage.")
    calls = dataset.calibration_calls(model, samples)
    kinds = {node.get_type_name() for node in network.get_ops()}
    attends = "ScaledDotProductAttention" in kinds or {"Softmax", "MVN", "MatMul"} <= kinds
    # The fix halves the weights' range, without which products saturate where there is no VNNI.
    overflow_fix = OverflowFix.DISABLE if full_range else OverflowFix.ENABLE
    return {
        "calibration_dataset": nncf.Dataset(calls),
        "ignored_scope": nncf.IgnoredScope(names=prepending.node_names(network), validate=False),
        "subset_size": len(calls),
        "model_type": nncf.ModelType.TRANSFORMER if attends else None,
        "advanced_parameters": AdvancedQuantizationParameters(overflow_fix=overflow_fix),
    }


def _saved(ctx: Context, model: OpenVINOModel, network: Any) -> OpenVINOModel:
    nodes = network.get_ops()
    stored = [node.get_element_type() for node in nodes if node.get_type_name() == "Constant"]
    count = sum(node.get_type_name() == "FakeQuantize" for node in nodes)
    count += sum(kind in (ov.Type.i8, ov.Type.u8) for kind in stored)
    if not count:
        raise UnsupportedError("NNCF left every operation in floats.")
    ctx.result["quantized_tensors"] = count
    size_guard.add(network, model.signature.conditions)
    ov.save_model(network, ctx.out / OpenVINOModel.entry, compress_to_fp16=False)
    for library in runtime.libraries_in(model.path):
        ctx.keep(library)
    return replace(model, path=ctx.out, precision="int8")

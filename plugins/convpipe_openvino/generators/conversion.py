"""From a generator's captured graphs to IR that keeps its cache as state."""

from typing import Any, Literal

import numpy as np
import openvino as ov
import openvino.opset13 as ops
import torch
from openvino.op.util import Variable, VariableInfo

from convpipe import CapturedGenerator, Context, OpenVINOGenerator
from convpipe_openvino import conversion, f16_weights
from convpipe_openvino.generators import files, tokenizer_ir

_PAST, _PRESENT = "past_key_values.", "present."
_MASK = 3
"""Which of an attention's inputs it is."""
_MASKED = np.float32(-1e30)


def to_ir(
    ctx: Context, captured: CapturedGenerator, precision: Literal["f32", "f16"]
) -> OpenVINOGenerator:
    traces = torch.jit.load(captured.path / "graphs.pt") if captured.form == "trace" else None
    networks = {}
    for name, layout in captured.graphs.items():
        try:
            if traces is None:
                source, sizes = torch.export.load(captured.path / f"{name}.pt2"), None
            else:
                source, sizes = getattr(traces, name), layout.sizes
            networks[name] = conversion.from_torch(source, layout.inputs, layout.outputs, sizes, {})
        except Exception as error:
            raise conversion.refusal(ctx, captured, error) from error
        _make_masks_finite(networks[name])
    decoder = _stateful(networks["decoder"], networks.get("projection"))
    for option in files.IN_THE_IR:
        decoder.set_rt_info(files.PINNED[option], ["runtime_options", option])
    named = {files.CAUSAL: decoder}
    if "encoder" in networks:
        named = {files.ENCODER: networks["encoder"], files.DECODER: decoder}
    for name, network in named.items():
        if precision == "f16":
            f16_weights.halve(network)
        ov.save_model(network, ctx.out / name, compress_to_fp16=False)
    return OpenVINOGenerator(
        ctx.out,
        signature=captured.signature,
        precision=precision,
        settings=dict(files.PINNED),
        companions=tokenizer_ir.write(ctx, captured.path),
    ).recorded(captured.decoding)


def _make_masks_finite(network: Any) -> None:
    """Padding may attend to nothing. Where attention is not fused, that would spread NaN."""
    added: dict[tuple[str, int], Any] = {}
    for node in network.get_ordered_ops():
        if node.get_type_name() != "ScaledDotProductAttention" or node.get_input_size() <= _MASK:
            continue
        if (mask := node.input_value(_MASK)).get_element_type() == ov.Type.boolean:
            if (key := (mask.get_node().get_name(), mask.get_index())) not in added:
                added[key] = ops.select(mask, np.float32(0), _MASKED)
            node.input(_MASK).replace_source_output(added[key].output(0))


def _stateful(decoder: Any, projection: Any) -> Any:
    """The decoder's own keys and values start empty. Those of the encoder are projected once."""
    beams = ops.parameter([-1], np.int32, name="beam_idx")
    beams.output(0).set_names({"beam_idx"})
    batch = ops.gather(ops.shape_of(decoder.input("input_ids")), [0], 0)
    made = {
        port.any_name: port.get_node().input_value(0).get_node()
        for network in filter(None, (decoder, projection))
        for port in network.outputs
    }
    if projection and _splits(projection):
        made |= {port.any_name: _own_copy(projection, port.any_name) for port in projection.outputs}
    inputs, states = [], []
    for past in decoder.get_parameters():
        if not (name := past.output(0).any_name).startswith(_PAST):
            inputs.append(past)
            continue
        present_name = name.replace(_PAST, _PRESENT)
        info = VariableInfo()
        info.variable_id = name + present_name
        info.data_shape, info.data_type = past.get_partial_shape(), past.get_element_type()
        variable = Variable(info)
        if ".encoder." in name:
            read = kept = ops.read_value(made[present_name], variable)
        else:
            _, heads, _, size = (dim.get_max_length() for dim in info.data_shape)
            shape = ops.concat([batch, np.array([heads, 0, size], np.int64)], 0)
            empty = ops.broadcast(np.float32(0), shape)
            read, kept = ops.gather(ops.read_value(empty, variable), beams, 0), made[present_name]
        for reader in past.output(0).get_target_inputs():
            reader.replace_source_output(read.output(0))
        states.append(ops.assign(kept, variable))
    inputs += [*(projection.get_parameters() if projection else []), beams]
    for parameter in inputs:  # OpenVINO GenAI finds an input by its node's name.
        parameter.set_friendly_name(parameter.output(0).any_name)
    return ov.Model(decoder.get_results()[:1], states, inputs, "decoder")


def _splits(network: Any) -> list[Any]:
    """As of keys and values that one product makes."""
    return [node for node in network.get_ops() if node.get_type_name().endswith("Split")]


def _own_copy(projection: Any, output: str) -> Any:
    """The CPU does not compile a state whose first value comes through a Split. And it would
    compute again, at each step, what the first values of two states share."""
    copy = projection.clone()
    for split in _splits(copy):
        axis, start = split.input_value(1).get_node().get_data().item(), 0
        for part in split.outputs():
            places = np.arange(start, start := start + part.get_partial_shape()[axis].get_length())
            part.replace(ops.gather(split.input_value(0), places, axis).output(0))
    for reader in copy.input().get_target_inputs():
        reader.replace_source_output(projection.input())
    return copy.output(output).get_node().input_value(0).get_node()

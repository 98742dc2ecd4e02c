"""The text of a `config.pbtxt`."""

import json
import textwrap
from collections.abc import Iterator

from convpipe import InputError, Signature, TensorSpec
from convpipe_serving import labels
from convpipe_serving.triton.backend_settings import BackendSettings

_TYPES = {"float16": "FP16", "float32": "FP32", "float64": "FP64", "bfloat16": "BF16"}
_WITHOUT_TF32 = """optimization { execution_accelerators { gpu_execution_accelerator {
  name: "cuda"
  parameters { key: "use_tf32" value: "0" }
} } }"""


def text(
    name: str,
    signature: Signature,
    settings: BackendSettings,
    max_batch_size: int,
    labelled_output: str | None,
) -> str:
    """With a `max_batch_size` of 0, a first axis is one like any other."""
    lines = [f"# {line}" for warning in settings.warnings for line in textwrap.wrap(warning, 98)]
    lines += [
        f"name: {_quoted(name)}",
        f"backend: {_quoted(settings.backend)}",
        f"max_batch_size: {max_batch_size}",
    ]
    for side, specs in (("input", signature.inputs), ("output", signature.outputs)):
        for spec in specs:
            fields = list(_tensor(spec, is_batched=max_batch_size > 0))
            if side == "output" and spec.name == labelled_output:
                fields.append(f"label_filename: {_quoted(labels.FILE)}")
            lines += [f"{side} {{", *(f"  {one}" for one in fields), "}"]
    if max_batch_size:
        lines.append("dynamic_batching { }")
    lines.append(f"instance_group {{ kind: {'KIND_GPU' if settings.on_gpu else 'KIND_CPU'} }}")
    if settings.on_gpu:
        lines.append(_WITHOUT_TF32)
    for key, value in settings.parameters.items():
        entry = f"key: {_quoted(key)} value {{ string_value: {_quoted(value)} }}"
        lines.append(f"parameters {{ {entry} }}")
    return "\n".join(lines) + "\n"


def _tensor(spec: TensorSpec, *, is_batched: bool) -> Iterator[str]:
    assert spec.shape is not None
    if 0 in spec.shape:
        raise InputError(
            f"Triton has no axis of size 0, as in {spec}. Leave it out with --const or --output."
        )
    dims = [-1 if size is None else size for size in spec.shape[1 if is_batched else 0 :]]
    yield f"name: {_quoted(spec.name)}"
    yield f"data_type: TYPE_{_TYPES.get(spec.dtype, spec.dtype.upper())}"
    # `dims` cannot be empty. The onnxruntime backend takes [1] for a scalar without a reshape.
    yield f"dims: {dims or [1]}"
    if is_batched and not dims:
        yield "reshape { shape: [] }"


def _quoted(value: str) -> str:
    """Each of JSON's escapes means the same in protobuf's text format."""
    return json.dumps(value, ensure_ascii=False)

"""What each server cannot take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from convpipe import Generator, InputError, Model, OnnxModel, OpenVINOModel, Signature, TensorSpec

Server: TypeAlias = Literal["triton", "ovms"]

_EVERYWHERE = frozenset(
    ("bool", "float16", "float32", *(f"{u}int{n}" for u in ("", "u") for n in (8, 16, 32, 64)))
)


@dataclass(frozen=True, kw_only=True)
class _Limits:
    title: str
    dtypes: frozenset[str]
    scalar_inputs: frozenset[str]
    """The types in which it takes a scalar."""
    scalar_outputs: frozenset[str]
    way_out: str
    """How to ask for it."""

    def lack(self, spec: TensorSpec, *, is_input: bool) -> str | None:
        scalars = self.scalar_inputs if is_input else self.scalar_outputs
        if spec.dtype not in self.dtypes:
            return f"has no {spec.dtype} tensors"
        if spec.shape == () and spec.dtype not in scalars:
            return f"has no {spec.dtype} scalars" if scalars else "has no scalars"
        return None


_IN_OVMS = _EVERYWHERE | {"float64", "string"}
_IN_ONNX_RUNTIME = _IN_OVMS | {"bfloat16"}
_TRITON_ONNX = _Limits(
    title="Triton's onnxruntime backend",
    dtypes=_IN_ONNX_RUNTIME,
    scalar_inputs=_IN_ONNX_RUNTIME - {"string"},  # It would hand the model a vector.
    scalar_outputs=_IN_ONNX_RUNTIME,
    way_out="--to onnx --package triton",
)
_TRITON_OPENVINO = _Limits(
    title="Triton's openvino backend",
    dtypes=_EVERYWHERE,
    scalar_inputs=frozenset(),
    scalar_outputs=frozenset(),
    way_out="--to openvino --package triton",
)
_OVMS = _Limits(
    title="OVMS",
    dtypes=_IN_OVMS,
    scalar_inputs=_IN_OVMS,
    scalar_outputs=_IN_OVMS,
    way_out="--to openvino --package ovms",
)
_LIMITS = {
    ("triton", OnnxModel.kind): _TRITON_ONNX,
    ("triton", OpenVINOModel.kind): _TRITON_OPENVINO,
    ("ovms", OnnxModel.kind): _OVMS,
    ("ovms", OpenVINOModel.kind): _OVMS,
}


def demand_plain_model(model: Model) -> None:
    if isinstance(model, Generator):
        raise InputError(
            "A generator cannot be packaged: these layouts have no decoding loop and no cache. "
            "Leave --package out, and hand its folder to a server for language models."
        )


def demand_servable(server: Server, models: Sequence[Model]) -> None:
    if not models:
        raise InputError("Name a model to package.")
    for model in models:
        demand_plain_model(model)
        demand_tensors(server, model.kind, model.signature)


def demand_tensors(server: Server, kind: str, signature: Signature) -> None:
    """A runtime may yet find an output's rank, so that waits for `demand_known_shapes`."""
    if (limits := _LIMITS.get((server, kind))) is None:
        raise InputError(
            f"A {server} package holds onnx and openvino models, not {kind}. Choose them with --to."
        )
    for spec in signature.inputs:
        if spec.shape is None:
            raise InputError(
                f"A server must know the rank of the input '{spec.name}'. "
                f'Give its shape, as in --input "{spec.name}[?,3]".'
            )
    if lack := _first_lack(limits, signature):
        others = (one for one in _LIMITS.values() if not _first_lack(one, signature))
        advice = "Cut the graph with --input and --output, or leave --package out."
        raise InputError(f"{lack} {next((f'Use {one.way_out}.' for one in others), advice)}")


def demand_known_shapes(signature: Signature) -> None:
    """For the signature that the runtime reads from the file."""
    for spec in (*signature.inputs, *signature.outputs):
        if spec.shape is None:
            raise InputError(
                f"A server must know the rank of '{spec.name}', and the runtime cannot tell it. "
                "Give the inputs' shapes with --input, or try another target with --to."
            )


def _first_lack(limits: _Limits, signature: Signature) -> str | None:
    for specs, is_input in ((signature.inputs, True), (signature.outputs, False)):
        for spec in specs:
            if lack := limits.lack(spec, is_input=is_input):
                verb = "takes" if is_input else "gives"
                return f"{limits.title} {lack}, and the model {verb} {spec}."
    return None

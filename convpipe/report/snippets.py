"""Python that loads each published model. Names enter it only as string literals."""

import re
from typing import Any

from convpipe.sdk.events import RunRecord
from convpipe.sdk.generators.artifacts import Generator

_PINNED = {"INFERENCE_PRECISION_HINT": "f32"}
"""For the records of convpipe 0.1, which may leave it out."""
_MOST = 6


def for_published(run: RunRecord) -> dict[str, str]:
    """By the path of the model. Of many models, the first few."""
    artifacts = {stage["id"]: stage["artifact"] or {} for stage in run["stages"]}
    models = [item for item in run["published"] if "signature" in artifacts[item["stage"]]]
    return {item["path"]: _snippet(item, artifacts[item["stage"]]) for item in models[:_MOST]}


def _snippet(item: dict[str, Any], model: dict[str, Any]) -> str:
    if f"{item['path']}/{Generator.entry}" in item["files"]:
        return _generator(item, model)
    write = {"openvino": _openvino, "onnx": _onnx}.get(item["type"], _convpipe)
    module, opening, call = write(item, model)
    feed = [f"{spec['name']!r}: {_array(spec)}" for spec in model["signature"]["inputs"]]
    inputs = "".join(f"\n    {one}," for one in feed) + "\n" if len(feed) > 1 else "".join(feed)
    return "\n".join(["import numpy as np", module, "", *opening, f"inputs = {{{inputs}}}", call])


def _generator(item: dict[str, Any], model: dict[str, Any]) -> str:
    """`convpipe.load` applies the settings that the generator was judged with."""
    path, main = item["path"], model["signature"]["inputs"][0]
    opening = ["import convpipe", "", f"model = convpipe.load({path!r})"]
    if main["name"] == "input_ids" and f"{path}/tokenizer_config.json" in item["files"]:
        lines = [
            "from transformers import AutoTokenizer",
            *opening,
            f"tokenizer = AutoTokenizer.from_pretrained({path!r})",
            "inputs = tokenizer('Once upon a time', return_tensors='np')",
            "tokens = model.generate(**inputs, max_new_tokens=20)",
            "print(tokenizer.decode(tokens[0], skip_special_tokens=True))",
        ]
        return "\n".join(lines)
    call = f"tokens = model.generate({_array(main, 'ones')}, max_new_tokens=20)"
    return "\n".join(["import numpy as np", *opening, call])


def _openvino(item: dict[str, Any], model: dict[str, Any]) -> tuple[str, list[str], str]:
    settings = {**_PINNED, **model.get("settings", {})}
    device = (model.get("device") or "cpu").upper()
    device = "CPU" if device.startswith("CUDA") else device
    if (threads := settings.pop("threads", None)) and device == "CPU":
        settings["INFERENCE_NUM_THREADS"] = threads
    libraries = (name for name in item["files"] if name.endswith((".so", ".dylib", ".dll")))
    opening = [
        "core = ov.Core()",
        *(f"core.add_extension({'./' + name!r})" for name in libraries),
        f"settings = {settings!r}",
        f"model = core.compile_model({item['path']!r}, {device!r}, settings)",
    ]
    return "import openvino as ov", opening, "outputs = model(inputs)"


def _onnx(item: dict[str, Any], model: dict[str, Any]) -> tuple[str, list[str], str]:
    settings = dict(model.get("settings", {}))
    if threads := settings.pop("threads", None):
        settings["intra_op_num_threads"] = threads
    options = [f"options.{n} = {value!r}" for n, value in settings.items() if n.isidentifier()]
    opening = [
        *(["options = ort.SessionOptions()", *options] if options else []),
        f"model = ort.InferenceSession({item['path']!r}{', options' * bool(options)})",
    ]
    return "import onnxruntime as ort", opening, "outputs = model.run(None, inputs)"


def _convpipe(item: dict[str, Any], model: dict[str, Any]) -> tuple[str, list[str], str]:
    return (
        "import convpipe",
        [f"model = convpipe.load({item['path']!r})"],
        "outputs = model(inputs)",
    )


def _array(spec: dict[str, Any], maker: str = "zeros") -> str:
    sizes = [1] if spec["shape"] is None else [1 if n is None else n for n in spec["shape"]]
    if spec["dtype"] == "string":
        return f"np.full({sizes}, 'text')"
    known = re.fullmatch(r"(u?int|float|complex)\d+|bool", spec["dtype"])
    return f"np.{maker}({sizes}, {spec['dtype'] if known else 'float32'!r})"

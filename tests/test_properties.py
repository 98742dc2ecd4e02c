"""Properties that hold for any input, tried on seeded random ones."""

import contextlib
import json
import tempfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st

from commands import TOY, toy
from convpipe import ConvpipeError, InputError
from convpipe.engine.cache.keys import Keys
from convpipe.engine.cache.store import Store
from convpipe.engine.placement import WorkerDevice
from convpipe.engine.settings import Settings
from convpipe.pipeline import reader
from convpipe.registry.plugins import Registry
from convpipe.testing import Workbench


def tried(count):
    quiet = {"deadline": None, "database": None, "suppress_health_check": list(HealthCheck)}
    return settings(max_examples=count, derandomize=True, **quiet)


@st.composite
def mutated(draw, original):
    data = bytearray(original)
    for _ in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(data)))
        piece = st.binary(max_size=3) | st.sampled_from([c.encode() for c in "[]{}:,*&$'\"\n\t-#"])
        data[start : start + draw(st.sampled_from([0, 1, 1, 4, 10_000]))] = draw(piece)
    return bytes(data)


@pytest.fixture(scope="module")
def registry():
    (registry := Registry()).add_file(TOY)
    return registry


PIPELINE = b"""
version: 1
params: {text: &t hello, rate: 1e-2}
matrix: {n: [1, {a: 2}]}
stages:
  a: {uses: toy.write, with: {text: *t, rate: "${rate}"}, timeout: 5}
  b:
    uses: toy.read
    with:
      path: ${stages.a}/text.txt
publish: {out: b}
"""
JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=6) | st.just("a"),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=4), inner, max_size=3)
    ),
    max_leaves=6,
)


@tried(300)
@given(text=mutated(PIPELINE))
def test_a_mutated_pipeline_is_read_or_refused_with_its_file_named(registry, text):
    Path("p.yaml").write_bytes(text)
    try:
        assert reader.load(Path("p.yaml"), registry).nodes
    except InputError as error:
        assert "p.yaml" in str(error)


@tried(300)
@given(
    place=st.sampled_from(
        [
            *([key] for key in ("params", "matrix", "stages", "publish", "seed", "device", "name")),
            *(["stages", "a", key] for key in ("uses", "with", "needs", "timeout", "retries")),
            *(["stages", "a", "with", key] for key in ("text", "rate")),
            ["stages", "b", "with", "parts"],
        ]
    ),
    value=JSON,
)
def test_any_value_anywhere_in_a_pipeline_is_taken_or_refused(registry, place, value):
    parent = document = toy({"out": "b"}, a=("toy.write", {}), b=("toy.join", {"parts": "a"}))
    for key in place[:-1]:
        parent = parent[key]
    parent[place[-1]] = value
    with contextlib.suppress(InputError):
        assert reader.load(document, registry).nodes


@tried(200)
@given(text=st.text().filter(lambda text: "${" not in text))
def test_quoted_text_reaches_its_stage_unchanged(registry, text):
    assume(text.isprintable())
    Path("p.yaml").write_text(
        json.dumps(toy(a=("toy.write", {"text": text})), ensure_ascii=False), "utf-8"
    )
    assert reader.load(Path("p.yaml"), registry).nodes["a"].arguments["text"] == text


CALL = st.fixed_dictionaries(
    {
        "content": st.binary(max_size=4),
        "how": st.sampled_from(["hang", "raise"]),
        "seed": st.integers(0, 2**32 - 1),
        "deterministic": st.booleans(),
        "trust_code": st.booleans(),
        "device": st.sampled_from(["cpu", "gpu"]),
    }
)


@tried(150)
@given(
    one=CALL,
    other=CALL,
    changed=st.sampled_from(["content", "how", "seed", "deterministic", "trust_code", "device"]),
)
def test_keys_are_equal_exactly_where_all_inputs_are(registry, one, other, changed):
    def key(content, how, device, **fields):
        (file := Path("input").absolute()).write_bytes(content)
        keys.settings = Settings(**fields)
        return keys.of_call(
            registry.stage("toy.misbehave"), {"how": how, "path": file}, WorkerDevice(device)
        ).value

    keys = Keys(registry, Store(Path("cache").absolute()), Settings(), [("cpu", "")])
    assert (key(**one) == key(**{**one, changed: other[changed]})) == (
        one[changed] == other[changed]
    )


@pytest.fixture(scope="module")
def shared_bench(tmp_path_factory):
    return Workbench(tmp_path_factory.mktemp("bench"), plugins=[TOY])


def saved_bytes(save):
    with tempfile.TemporaryFile() as file:
        save(file)
        file.seek(0)
        return file.read()


DATA = {
    "d.csv": b'label,a,b,c\n0,1,2,3\n1,"4",5,6.5\n',
    "d.npz": saved_bytes(lambda file: np.savez(file, x=np.eye(3), labels=np.arange(3))),
    "d.npy": saved_bytes(lambda file: np.save(file, np.eye(3))),
}


@pytest.mark.parametrize("name", DATA)
@tried(120)
@given(data=st.data())
def test_mutated_data_is_read_whole_or_refused(shared_bench, name, data):
    Path(name).write_bytes(data.draw(mutated(DATA[name])))
    with contextlib.suppress(InputError):
        dataset = shared_bench.run("dataset", path=Path(name), model=shared_bench.run("toy.linear"))
        assert sum(map(len, dataset.batches(2))) == dataset.samples > 0


@pytest.mark.slow
def test_a_mutated_model_is_refused_or_converted_faithfully(shared_bench):
    import onnx
    import onnxruntime as ort

    proto = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["" : 17]> g (float[2,2] x) => (float[2,2] y)'
        "<float[2,2] w = {1, 2, 3, 4}> {a = MatMul(x, w) y = Tanh(a)}"
    )

    @tried(100)
    @given(content=mutated(proto.SerializeToString()))
    def check(content):
        Path("m.onnx").write_bytes(content)
        with contextlib.suppress(ConvpipeError):
            source = shared_bench.run("load", path=Path("m.onnx"))
            result = shared_bench.run("convert", model=source)
            x = {
                spec.name: np.full(spec.shape, 0.1, spec.dtype) for spec in source.signature.inputs
            }
            (got,) = shared_bench.open(result)(x).values()
            np.testing.assert_allclose(
                got, ort.InferenceSession(content).run(None, x)[0], atol=1e-4
            )

    check()


@pytest.mark.slow
def test_rewrites_keep_the_outputs_of_random_graphs(shared_bench):
    from graphs import dense, holder, old_dropout, restored, saving, tf

    layers = {
        "dense": lambda x, n, keep, on: dense(x, f"dense{n}", 4),
        "resource": lambda x, n, keep, on: dense(x, f"resource{n}", 4, resource=True),
        "dropout": lambda x, n, keep, on: old_dropout(x, tf.cast(keep, x.dtype)),
        "cond": lambda x, n, keep, on: tf.cond(on, lambda: x * 3, lambda: tf.tanh(x)),
        "select": lambda x, n, keep, on: tf.where_v2(on, x + 1, x - 1),
        "double": lambda x, n, keep, on: tf.cast(x, "float64"),
        "checked": lambda x, n, keep, on: tf.check_numerics(tf.identity(x), "NaN"),
        "squeeze": lambda x, n, keep, on: tf.reshape(tf.squeeze(x[:, None]), [-1, 4]),
        "rare": lambda x, n, keep, on: tf.math.expm1(tf.math.log1p(tf.abs(x))),
    }

    @tried(25)
    @given(
        names=st.lists(st.sampled_from(sorted(layers)), min_size=1, max_size=5),
        v1_flow=st.booleans(),
    )
    def check(names, v1_flow):
        with saving(tempfile.mkdtemp(dir="."), v1_flow=v1_flow) as folder:
            x, keep, on = holder("x"), holder("keep", ()), holder("on", (), "bool")
            for number, name in enumerate(names):
                x = layers[name](x, number, keep, on)
            tf.identity(tf.cast(x, "float32") * keep + tf.cast(on, "float32"), "y")
        source = restored(shared_bench, folder, "graph.pb", constants={"keep": 1.0, "on": False})
        rewritten = shared_bench.run("tf.export_saved_model", model=source)
        verdict = shared_bench.run("validate", reference=source, candidate=rewritten)
        assert verdict.status == "passed", verdict.message

    check()

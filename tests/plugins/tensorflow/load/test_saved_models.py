from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from converting import converted, names
from convpipe import InputError, UnsupportedError
from graphs import dense
from graphs import tf as v1

pytestmark = pytest.mark.slow


def saved(body, *specs, more=None, **variables):
    module = tf.Module()
    module.w = tf.Variable(np.random.default_rng(0).normal(size=(4, 4)).astype("float32"))
    for name, value in variables.items():
        setattr(module, name, tf.Variable(value, name=name))

    def traced(function):
        specs_ = specs or [tf.TensorSpec([None, 4], name="x")]
        return tf.function(lambda *inputs: function(module, *inputs)).get_concrete_function(*specs_)

    signatures = {"serving_default": body, **(more or {})}
    tf.saved_model.save(module, "saved", {k: traced(f) for k, f in signatures.items() if f})
    return Path("saved").absolute()


def plain(module, x):
    return {"y": x @ module.w}


def test_one_that_needs_no_rewrite_is_not_exported_again(bench):
    folder = saved(plain)
    source = bench.run("load", path=folder / "saved_model.pb")
    assert source.file.read_bytes() == (folder / "saved_model.pb").read_bytes()
    converted(bench, source, ["saved_model", "onnx", "openvino"])
    assert bench.result["routes"][0]["stages"] == ["openvino.convert"]


def test_twelve_outputs_and_unsorted_inputs_keep_their_names(bench):
    specs = [tf.TensorSpec([None, 4], name=name) for name in "za"]
    source = bench.run(
        "load", path=saved(lambda m, z, a: [z @ m.w * n - a for n in range(12)], *specs)
    )
    for model in converted(bench, source):
        assert names(model.signature.outputs) == names(source.signature.outputs)
        ones = np.ones((1, 4), "float32")
        np.testing.assert_array_equal(
            bench.open(model)({"z": 0 * ones, "a": ones})["output_11"], -ones
        )


def test_one_signature_of_several_is_taken(bench):
    folder = saved(plain, more={"double": lambda m, x: {"twice": 2 * x @ m.w}})
    for key, output in ((None, "y"), ("double", "twice")):
        source = bench.run("load", path=folder, signature=key)
        assert (source.kind == "saved_model") == (key is None)  # The default is not exported again.
        models = converted(bench, source, ["saved_model", "onnx", "openvino"])
        assert [names(model.signature.outputs) for model in models] == [[output]] * 3
        serving = tf.saved_model.load(models[0].path).signatures["serving_default"]
        assert list(serving.structured_outputs) == [output]
    with pytest.raises(InputError, match="Did you mean 'double'"):
        bench.run("load", path=folder, signature="duble")


def test_no_signature_or_no_default_is_explained(bench):
    with pytest.raises(InputError, match="has no signature"):
        bench.run("load", path=saved(None))
    with pytest.raises(InputError, match="--signature a\n  --signature b"):
        bench.run("load", path=saved(None, more={"a": plain, "b": plain}))


def test_a_shape_alone_reaches_every_target(bench):
    source = bench.run("load", path=saved(plain), inputs="x[2,4]")
    for model in converted(bench, source):
        assert str(model.signature) == "x[2,4] float32 -> y[2,4] float32"


def test_hints_take_the_signatures_keys(bench):
    specs = [tf.TensorSpec([None, 4], name="x"), tf.TensorSpec([], name="gain")]
    folder = saved(lambda m, x, gain: {"y": x @ m.w * gain, "z": x}, *specs)
    source = bench.run("load", path=folder, inputs="x[2,4]", outputs="y", constants={"gain": 2})
    assert str(converted(bench, source)[0].signature) == "x[2,4] float32 -> y[2,4] float32"


@pytest.mark.parametrize("damage", [lambda data: data[::-1], lambda data: data[:9]])
def test_damaged_variables_are_refused_though_openvino_would_take_them(bench, damage):
    data = saved(plain) / "variables/variables.data-00000-of-00001"
    data.write_bytes(damage(data.read_bytes()))
    with pytest.raises(InputError, match="cut short or damaged"):
        bench.run("load", path=data.parents[1])


@pytest.mark.parametrize("as_text", [False, True])
def test_tensorflow_1_with_tags_and_parsed_examples(bench, as_text):
    with v1.Graph().as_default(), v1.Session() as session:
        examples = v1.placeholder("string", [None])
        x = v1.parse_example(examples, {"x": v1.FixedLenFeature([4], "float32")})["x"]
        signature = v1.saved_model.predict_signature_def(
            {"examples": examples}, {"y": dense(x, "d", 2)}
        )
        session.run(v1.global_variables_initializer())
        builder = v1.saved_model.Builder("export/12")
        builder.add_meta_graph_and_variables(session, ["train"])
        builder.add_meta_graph(["serve", "gpu"], {"predict": signature})
        builder.save(as_text)
    with pytest.raises(InputError, match="--tags gpu,serve"):
        bench.run("load", path=Path("export").absolute())
    source = bench.run("load", path=Path("export").absolute(), tags=["serve", "gpu"])
    assert "starts behind ParseExample" in bench.warnings[0]
    assert converted(bench, source)[0].signature.inputs[0].shape == (None, 4)


@pytest.mark.parametrize("start", [0.0, 3.0])
def test_state_becomes_inputs_and_outputs(bench, start):
    def accumulate(module, x):
        before = module.total.read_value()
        module.total.assign_add(tf.tanh(x @ module.w))
        module.calls.assign_add(1)
        return {"y": before + 2 * module.total}

    folder = saved(
        accumulate, tf.TensorSpec([1, 4], name="x"), total=tf.fill([1, 4], start), calls=0
    )
    for model in converted(bench, bench.run("load", path=folder)):
        assert names((*model.signature.inputs, *model.signature.outputs)) == [
            "x",
            "total",
            "y",
            "total_next",
        ]
    assert "The model has state: total" in bench.warnings[0]


def test_state_that_cannot_be_made_explicit_is_refused(bench):
    def scatter(module, x):
        return {"y": x @ module.w.scatter_nd_add([[0]], x[:1])}

    with pytest.raises(InputError, match="would lose that state"):
        converted(bench, bench.run("load", path=saved(scatter)))


def test_spectra_convert_though_no_target_has_complex_numbers(bench):
    def denoise(module, x):
        spectrum = tf.signal.rfft(x, [6])
        gain = tf.cast(tf.sigmoid(tf.abs(spectrum) @ module.w), "complex64")
        return {
            "y": tf.signal.irfft(
                gain * tf.exp(1j * tf.cast(tf.math.angle(spectrum), "complex64")), [6]
            )
        }

    converted(bench, bench.run("load", path=saved(denoise)))


def test_an_operation_that_tf2onnx_lacks_is_named_not_written(bench):
    source = bench.run("load", path=saved(lambda m, x: {"y": tf.math.digamma(x @ m.w)}))
    with pytest.raises(
        UnsupportedError, match=r"these operations: Digamma \(in the node Digamma\)"
    ):
        converted(bench, source, ["onnx"])


def test_the_reference_runs_its_functions_as_they_stand(bench):
    module = tf.Module()
    # TensorFlow's optimiser would cancel the two constants.
    module.f = tf.function(lambda x: (x + 1e8) + -1e8, [tf.TensorSpec([2], name="x")])
    tf.saved_model.save(module, "model", module.f)
    answers = bench.open(bench.run("load", path=Path("model")))({"x": np.ones(2, "f4")})
    assert [y.tolist() for y in answers.values()] == [[0, 0]]

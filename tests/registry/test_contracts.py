import keras
import numpy as np
import pytest
import tensorflow as tf

from commands import TOY, write
from convpipe import Generator
from convpipe.registry.plugins import Registry
from convpipe.testing import Workbench, check_backend, check_converter
from graphs import small_network
from torch_models import Dense, loaded


@pytest.mark.slow
def test_every_built_in_converter_and_backend_keeps_the_contract(bench, tmp_path):
    keras.Sequential([keras.Input((4,)), keras.layers.Dense(3)]).save("m.keras")
    x = tf.TensorSpec([None, 4], name="x")
    function = tf.function(lambda x: tf.tanh(x @ np.tri(4, dtype="f4"))).get_concrete_function(x)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function])
    (tmp_path / "m.tflite").write_bytes(converter.convert())
    files = (small_network(), tmp_path / "m.keras", tmp_path / "m.tflite")
    pending = [bench.run("load", path=path) for path in files]
    pending.append(loaded(bench, Dense))
    registry, kinds, converters = Registry(), set(), set()
    while pending:
        if type(model := pending.pop()) not in kinds:
            kinds.add(type(model))
            check_backend(bench, model)
            for stage in registry.find("convert", type(model)):
                converters.add(stage.name)
                pending.append(check_converter(bench, stage, model))
    # A generator's backend keeps state from call to call, and has tests of its own.
    assert kinds == {kind for kind in registry.backends if not issubclass(kind, Generator)}
    stages = (stage for stage in registry.stages.values() if stage.role == "convert")
    assert converters == {
        stage.name for stage in stages if not issubclass(stage.returns, Generator)
    }


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ('inputs["x"] * slope', 'inputs["x"].__imul__(slope)', "changed its inputs"),
        ('inputs["x"] * slope', 'inputs["x"].astype(float) * slope', r"must be y\[\?,3\] float32"),
        ('inputs["x"] * slope', '(inputs["x"] * slope).tolist()', "no NumPy array"),
        (
            'lambda inputs: {"y": inputs["x"] * slope}',
            'lambda inputs, kept={}: {"y": np.multiply(x := inputs["x"], slope, '
            "out=kept.setdefault(x.shape, x.copy()))}",
            "overwrote an earlier answer",
        ),
        ("str(slope + error)", "str(slope + 1)", "does not verify"),
        ('{slope}")', '{model.path}")', "holds a path of this machine"),
        (
            '    (ctx.out / "model.txt").write_text(f',
            '    (model.path / "x").touch()\n    (ctx.out / "model.txt").write_text(f',
            "changed its source",
        ),
        (', role="convert"', "", "lacks role"),
    ],
)
def test_a_plugin_that_breaks_the_contract_is_caught(tmp_path, old, new, said):
    bench = Workbench(tmp_path, plugins=[write("plugin.py", TOY.read_text().replace(old, new))])
    with pytest.raises(AssertionError, match=said):
        check_converter(bench, "toy.convert", bench.run("toy.linear"))


def test_a_workbench_runs_one_stage(tmp_path):
    bench = Workbench(tmp_path, plugins=[TOY])
    assert (bench.run("toy.write", text="hi", rate=2).path / "text.txt").read_text() == "hi"
    assert bench.result["rate"] == np.float32(2)

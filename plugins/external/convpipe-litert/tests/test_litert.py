import keras
import pytest

from convpipe import InputError, UnsupportedError
from convpipe.testing import Workbench, check_converter


@pytest.fixture
def bench(tmp_path):
    return Workbench(tmp_path)


def saved(bench, tmp_path, build, shape=(4,)):
    x = keras.Input(shape, name="x")
    keras.Model(x, build(x)).save(tmp_path / "m.keras")
    return bench.run("keras.export_saved_model", model=bench.run("load", path=tmp_path / "m.keras"))


@pytest.mark.parametrize("precision", ["f32", "f16"])
def test_the_converter_and_the_backend_keep_the_contract(bench, tmp_path, precision):
    source = saved(bench, tmp_path, lambda x: [keras.layers.Dense(8, name=n)(x) for n in "ba"])
    result = check_converter(bench, "litert.convert", source, precision=precision)
    assert bench.run("load", path=result.file).precision == precision


def test_labels_alone_are_judged_by_their_scores(bench, tmp_path):
    source = saved(bench, tmp_path, lambda x: {"y": keras.ops.argmax(keras.layers.Dense(5)(x), 1)})
    verdict = bench.run(
        "validate", reference=source, candidate=bench.run("litert.convert", model=source)
    )
    assert verdict.figures["outputs"]["the floats behind y"]["proven"]


def test_an_operation_that_litert_lacks_is_named(bench, tmp_path):
    source = saved(bench, tmp_path, keras.ops.erfinv)
    with pytest.raises(UnsupportedError, match="no built-in form of these operations: Erfinv"):
        bench.run("litert.convert", model=source)


def test_a_file_that_is_cut_short_is_refused(bench, tmp_path):
    result = bench.run("litert.convert", model=saved(bench, tmp_path, keras.layers.Dense(8)))
    (tmp_path / "cut.tflite").write_bytes(result.file.read_bytes()[:200])
    with pytest.raises(InputError, match="cut short"):
        bench.run("load", path=tmp_path / "cut.tflite")

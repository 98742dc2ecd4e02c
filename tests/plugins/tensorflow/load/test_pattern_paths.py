"""The source, the artifacts and the temporary folder all lie where a path looks like a pattern."""

import tempfile
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from commands import write
from converting import converted
from convpipe import InputError, import_object
from convpipe.testing import Workbench

pytestmark = pytest.mark.slow
X = np.ones((1, 2), "float32")
CODE = """
import tensorflow as tf

class Scale(tf.Module):
    def __init__(self, shift=False):
        self.w, self.shift = tf.Variable([1.0, 1.0], name="w"), bool(shift)

    @tf.function(input_signature=[tf.TensorSpec([None, 2], name="x")])
    def __call__(self, x):
        return x * self.w + float(self.shift)
"""


@pytest.fixture
def folder(tmp_path, monkeypatch):
    (folder := tmp_path / "run[1] *?").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(folder))
    return folder


@pytest.fixture
def bench(folder):
    return Workbench(folder / "cache[a-z]")


def trained(folder):
    name = f"{write(folder / 'scale.py', CODE)}:Scale"
    (module := import_object(name)()).w.assign([2, 3])
    return name, module


def answer(bench, model):
    return next(iter(bench.open(model)({"x": X}).values())).tolist()


def test_a_saved_model_converts(bench, folder):
    _, module = trained(folder)
    tf.saved_model.save(module, str(folder / "sm[1]"), module.__call__)
    source = bench.run("load", path=folder / "sm[1]")
    assert answer(bench, source) == [[2, 3]]
    converted(bench, source)


def test_an_object_checkpoint_loads_and_text_is_no_switch(bench, folder):
    name, module = trained(folder)
    tf.train.Checkpoint(module).write(str(folder / "ck[1]"))
    hints = {"path": folder / "ck[1]", "model_class": name}
    assert answer(bench, bench.run("load", **hints)) == [[2, 3]]
    with pytest.raises(InputError, match="'shift' is a switch"):
        bench.run("load", **hints, hparams=write("h.json", '{"shift": "false"}'))


@pytest.mark.parametrize("version", [1, 2])
def test_a_graph_takes_its_checkpoint(bench, folder, version):
    v1 = tf.compat.v1
    with v1.Graph().as_default(), v1.Session() as session:
        tf.multiply(v1.placeholder("float32", [None, 2], "x"), v1.Variable([2.0, 3.0]), "y")
        session.run(v1.global_variables_initializer())
        v1.train.Saver(write_version=version).save(session, "./net")
    for file in Path().glob("net*"):
        file.rename(folder / file.name.replace("net", "net[1]"))
    assert answer(bench, bench.run("load", path=folder / "net[1].meta")) == [[2, 3]]

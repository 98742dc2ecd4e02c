import json
from pathlib import Path

import pytest

from commands import write
from convpipe import InputError
from graphs import small_network

pytestmark = pytest.mark.slow
SIGNATURE = "x[?,4] float32 -> y[?,3] float32"


def load(bench, path, **hints):
    return bench.run("load", path=Path(path).absolute(), **hints)


@pytest.mark.parametrize(
    "name",
    [
        ".",
        "net",
        "net.meta",
        "net.index",
        "net.data-00000-of-00001",
        "checkpoint",
        "graph.pb",
        "graph.pbtxt",
    ],
)
def test_any_file_of_a_checkpoint_finds_its_companions(bench, name):
    model = load(bench, small_network() / name)
    assert str(model.signature) == SIGNATURE and (model.path / "variables.npz").exists()


def test_what_is_missing_is_named(bench):
    folder = small_network(version=1)
    Path("alone").mkdir(), Path("weights/deep").mkdir(parents=True)
    graph = (folder / "graph.pb").rename("alone/graph.pb")
    with pytest.raises(
        InputError, match=r"4 variables but no values for them.\n.*--weights PREFIX"
    ):
        load(bench, graph)
    assert str(load(bench, graph, weights=folder / "net").signature) == SIGNATURE
    with pytest.raises(InputError, match="weights with no graph"):
        load(bench, (folder / "net").rename("weights/deep/net"))


def test_a_hint_that_does_not_apply_is_an_error(bench):
    with pytest.raises(InputError, match=r"\(--signature\) does not apply to a TensorFlow graph"):
        load(bench, small_network() / "graph.pb", signature="predict")


@pytest.mark.parametrize(
    ("content", "said"),
    [(b"", "is empty"), (b"\x89PNG....", "a PNG image"), (b"\n\n hello", "it is text")],
)
def test_what_is_no_model_is_described(bench, content, said):
    Path("model.pb").write_bytes(content)
    with pytest.raises(InputError, match=said):
        load(bench, "model.pb")


@pytest.mark.parametrize("key", ["model-graphdef", "model-metagraph"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize(
    "dump", [json.dumps, lambda keys: "".join(f"{k}: {v}\r\n" for k, v in keys.items())]
)
def test_a_distribution_config_names_the_files(bench, key, dump, encoding):
    small_network()
    graph = "graph.pbtxt" if key == "model-graphdef" else "net.meta"
    keys = {
        "name": "ignored",
        "distribution-root": "../model",
        key: graph,
        "model-checkpoint": "net",
    }
    write("configs/c", "").write_bytes(dump(keys).encode(encoding))
    assert str(load(bench, "configs/c").signature) == SIGNATURE


def test_a_distribution_config_that_lacks_a_key_says_which(bench):
    with pytest.raises(InputError, match="needs a path under 'model-checkpoint'"):
        load(bench, write("c.yaml", "distribution-root: .\nmodel-graphdef: g.pb"))
    with pytest.raises(InputError, match="names no model"):
        load(bench, write("c.yaml", "distribution-root: ."))

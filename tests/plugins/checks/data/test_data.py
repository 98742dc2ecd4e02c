import json
import tracemalloc
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import convpipe
from commands import statuses, toy, write
from convpipe import InputError

X = np.float32([[0.5, 1, 2], [3, 4.5, 5]])


def image(path, colour, size=(12, 8)):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, colour).save(path)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("1,0.5,1,2.0001\n0,3,4.5,5\n", "utf-8"),
        ("0.5,1,2e0,1\n3,4.5,5,0", "utf-8"),
        ("a,b,Label,c\r\n0.5,1,1,2\r\n\r\n3,4.5,0,5\r\n,,,\r\n", "utf-8-sig"),
        ("sep=;\nlabel;a;b;c\n1;0,5;1;2\n0;3;4,5;5\n", "utf-8"),
        ("class\ta\tb\tc\nyes\t0.5\t1\t2\nno\t3\t4.5\t5\n", "utf-16"),
        (',0,1,2,label\n0,0.5,1,2,1.0\n1,"3", 4.5,5,0.0\n', "utf-8"),
    ],
)
def test_tables_are_read_as_people_save_them(read, text, encoding):
    Path("d.csv").write_bytes(text.encode(encoding))
    samples = read("d.csv")
    np.testing.assert_allclose(samples.tensors["x"], X, atol=1e-3)
    assert samples.labels.tolist() == [1, 0]


def test_a_label_column_that_could_be_either_end_must_be_named(read):
    write("d.csv", "1,7,1,2\n0,3,8,5\n")
    with pytest.raises(InputError, match="--label-column 0 for the first"):
        read("d.csv")
    assert read("d.csv", label_column="-1").labels.tolist() == [2, 5]


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("1,2,3", r"d\.csv:3 has 3 cells"),
        ("1,2,,4", r"d\.csv:3: column 2 holds ''"),
        ("1,2,nan,4", r"d\.csv:3 holds NaN"),
        ("1,2,-inf,4", r"d\.csv:3 holds an infinity"),
        (",2,3,4", r"d\.csv:3 has no label"),
        ("one,2,3,4", r"d\.csv:3 has the label 'one'"),
        ('1,"2,3,4', r"d\.csv:3: .*quotes"),
    ],
)
def test_a_bad_row_is_named(read, row, said):
    with pytest.raises(InputError, match=said):
        read(write("d.csv", f"label,a,b,c\n0,1,2,3\n{row}\n"))


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_arrays_are_flattened_scaled_and_spread_over(read, save):
    images = np.asfortranarray(np.arange(40, dtype="uint8").reshape(10, 2, 2))
    save("d.npz", images=images, labels=np.arange(10))
    samples = read("d.npz", "x[?,4]", scale="1/2", mean=1, std=0.5, limit=4)
    assert samples.labels.tolist() == [0, 3, 6, 9]
    assert samples.tensors["x"][1].tolist() == [10, 11, 12, 13]


def test_a_bad_array_names_the_sample(read):
    np.savez("d.npz", x=np.float32([[1, 2, 3], [1, np.nan, 3]]))
    with pytest.raises(InputError, match=r"sample 1 of d\.npz holds NaN"):
        read("d.npz")
    with pytest.raises(InputError, match=r"sample 0 of d\.npz has the shape \[3\].*x\[\?,4\]"):
        read("d.npz", "x[?,4]")
    Path("d.npz").write_bytes(Path("d.npz").read_bytes()[:150])
    with pytest.raises(InputError, match="cut short"):
        read("d.npz")


def test_memory_does_not_grow_with_the_data(bench):
    np.savez_compressed("d.npz", x=np.ones((4000, 10_000), "float32"), labels=np.arange(4000) % 2)
    model = bench.run("np.model", y="x[:, :2]", inputs="x[?,10000]")
    tracemalloc.start()
    bench.run("evaluate", models=model, data=Path("d.npz"))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 160e6 / 2


def test_class_folders_give_labels_and_channels_follow_the_model(read):
    image("pets/dog/b.PNG", (255, 0, 51))
    image("pets/cat/deep/a.png", (0, 255, 0))
    write("pets/cat/._a.png", "what macOS leaves")
    samples = read("pets", "x[?,3,4,4]")
    assert (samples.names, samples.labels.tolist()) == (["cat/deep/a.png", "dog/b.PNG"], [0, 1])
    np.testing.assert_allclose(samples.tensors["x"][1, :, 0, 0], [1, 0, 0.2])
    options = {"scale": 1, "mean": "1,2,3", "std": 2, "bgr": True, "classes": ["dog", "cat"]}
    samples = read("pets", "x[?,?,?,3]", resize=4, crop="2x5", **options)
    assert samples.tensors["x"].shape == (2, 2, 5, 3) and samples.labels.tolist() == [1, 0]
    assert samples.tensors["x"][1, 0, 0].tolist() == [25, -1, 126]


def test_listed_images_are_inputs_of_the_cache_and_a_bad_one_is_named(plugin):
    image("pets/a.png", "red")
    write("pets/labels.csv", "file,label\na.png,7\n")
    data = ("dataset", {"path": "pets/labels.csv", "model": "model"})
    pipeline = toy(None, plugin, model=("np.model", {"inputs": "x[?,3,4,4]"}), data=data)
    convpipe.run(pipeline)
    assert statuses(convpipe.run(pipeline))["data"] == "cached"
    write("pets/a.png", "no image")
    with pytest.raises(InputError, match=r"a\.png cannot be read as an image"):
        convpipe.run(pipeline)


def test_a_function_runs_every_time_since_it_may_read_anything(plugin):
    code = "import numpy as np\ndef batches():\n    yield np.load('x.npy'), [0, 1]\n"
    write("feed.py", code)
    job = ("evaluate", {"models": "model", "data": "feed.py:batches"})
    pipeline = toy(None, plugin, model=("np.model", {}), job=job)
    for x, value in ((np.eye(2, 3), 1), (np.eye(2, 3)[::-1], 0)):
        np.save("x.npy", x)
        result = convpipe.run(pipeline)["stages"][1]["result"]
        assert result["accuracy"][0]["metrics"] == {"top1": {"value": value}}


@pytest.mark.slow
@pytest.mark.parametrize(
    "body",
    [
        "import torch; return torch.utils.data.DataLoader(list(zip(X, [1, 0])))",
        "import tensorflow as tf; "
        "return tf.data.Dataset.from_tensor_slices(({'x': X}, [1, 0])).batch(1)",
        "return [{'x': X, 'label': [1, 0]}]",
    ],
)
def test_a_function_may_give_a_loader_or_a_tf_data_set(read, body):
    write("feed.py", f"import numpy as np\nX = np.float32({X.tolist()})\ndef f():\n    {body}\n")
    samples = read("feed.py:f")
    assert (samples.tensors["x"].tolist(), samples.labels.tolist()) == (X.tolist(), [1, 0])


@pytest.mark.slow
def test_a_hub_model_brings_its_tokenizer_and_its_class_names(bench, read, tmp_path):
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "good", "bad", "film", '"']
    tokenizer = transformers.BertTokenizer(vocab={word: i for i, word in enumerate(words)})
    tokenizer.save_pretrained("bert")
    sizes = {"vocab_size": 9, "hidden_size": 4, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = transformers.BertConfig(**sizes, id2label={0: "UP", 1: "DOWN"})
    transformers.BertForSequenceClassification(config).save_pretrained("bert")
    write("d.tsv", 'id\tsentence\tlabel\n1\t"Good film\tup\n2\tbad, bad film"\tdown\n')
    samples = read("d.tsv", model=bench.run("load", path=tmp_path / "bert"), max_length=6)
    options = {"padding": "max_length", "truncation": True, "max_length": 6}
    wanted = tokenizer(['"Good film', 'bad, bad film"'], **options)
    assert {name: x.tolist() for name, x in samples.tensors.items()} == dict(wanted)
    assert samples.labels.tolist() == [0, 1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("ConvNext", {"size": {"shortest_edge": 16}, "crop_pct": 0.875}),
        ("ViT", {"size": {"height": 16, "width": 16}}),
        ("CLIP", {"size": {"shortest_edge": 20}, "crop_size": {"height": 16, "width": 16}}),
    ],
)
def test_images_come_out_as_the_hub_models_processor_makes_them(bench, read, kind, settings):
    import transformers

    Path("photos").mkdir()
    photo = Image.fromarray(np.random.default_rng(0).integers(0, 255, (41, 30, 3), "uint8"))
    photo.save("photos/a.png")
    processor = getattr(transformers, f"{kind}ImageProcessorPil")(**settings)
    model = bench.run("np.model", inputs="x[?,3,16,16]")
    write(model.path / "preprocessor_config.json", processor.to_json_string())
    model = replace(model, companions=("preprocessor_config.json",))
    wanted = processor(photo, return_tensors="np")["pixel_values"]
    np.testing.assert_allclose(read("photos", model=model).tensors["x"], wanted, atol=1e-5)


@pytest.mark.parametrize(
    "text",
    [
        "0.5,1,2,target\n3,4.5,5,clutter\n0.5,1,2,target\n",
        "x,y,z,activity\n0.5,1,2,1\n3,4.5,5,0\n",
        "Id,a,b,c,kind\n7,0.5,1,2,1\n8,3,4.5,5,0\n",
        "# label,a,b,c\n1,0.5,1,2\n0,3,4.5,5\n",
        "label;a;b;c\n1;0,5;1,000;2\n0;3;4,500;5\n",
    ],
)
def test_names_and_labels_are_told_from_features(read, text):
    samples = read(write("d.csv", text))
    assert (samples.tensors["x"][:2].tolist(), samples.labels[:2].tolist()) == (X.tolist(), [1, 0])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("a,b,label\n1,2,0\n", "has 2 columns of features"),
        ('0.5,"1,234",2\n', r"d\.csv:1 holds '1,234'"),
        ("0,5;1;2\n1;1.234;2\n", r"d\.csv:2 holds '1\.234'"),
    ],
)
def test_a_table_that_would_be_misread_is_refused(read, text, said):
    with pytest.raises(InputError, match=said):
        read(write("d.csv", text))


@pytest.mark.parametrize("text", ["1,0.5,2.5,31.5\n0,1.5,2.5,20\n", "0.3,0.5,2.5,31\n"])
def test_a_regressions_whole_feature_is_not_guessed_to_be_its_label(bench, read, text):
    model = bench.run("np.model")
    lone = replace(model.signature.outputs[0], shape=(None, 1))
    model = replace(model, signature=replace(model.signature, outputs=(lone,)))
    with pytest.raises(InputError, match="--label-column 3 for the last"):
        read(write("d.csv", text), model=model)


@pytest.mark.parametrize(("key", "options"), [("y", {}), ("truth", {"label_column": "truth"})])
def test_an_array_of_labels_may_have_another_name(read, key, options):
    np.savez("d.npz", X=X, **{key: [1, 0]})
    assert read("d.npz", **options).labels.tolist() == [1, 0]


def test_a_list_of_images_may_have_any_header(read):
    image("pets/a.png", "red")
    write("pets/Labels.csv", ",photo,breed,\n0,a.png,7,\n")
    assert read("pets", "x[?,3,4,4]").labels.tolist() == [7]


def test_what_is_left_out_gets_a_warning(bench, read):
    image("pets/a.png", "red")
    write("pets/b.HEIC", "")
    read("pets", "x[?,3,4,4]", "uint8", mean=128)
    assert "b.HEIC" in bench.warnings[0] and "are for floats" in bench.warnings[1]


def test_a_timm_config_gives_the_image_settings_and_the_classes(bench, read):
    image("photos/cat/a.png", (255, 255, 255), size=(30, 20))
    settings = {"input_size": [3, 8, 8], "crop_pct": 0.5, "mean": [0.5] * 3, "std": [0.25] * 3}
    model = bench.run("np.model", inputs="x[?,3,8,8]")
    config = {"pretrained_cfg": settings, "label_names": ["dog", "cat"]}
    write(model.path / "config.json", json.dumps(config))
    samples = read("photos", model=replace(model, companions=("config.json",)))
    np.testing.assert_allclose(samples.tensors["x"], 2, rtol=1e-6)
    assert samples.labels.tolist() == [1] and "resize [16], crop [8, 8]" in "".join(bench.notes)

import json

import numpy as np
import pytest
import torch
import transformers
from safetensors.numpy import save_file

from converting import names

pytestmark = pytest.mark.slow
IDS = np.array([[3, 4, 5, 6, 7], [8, 9, 3, 0, 0], [0, 0, 5, 4, 9]])
CALL = {"input_ids": IDS, "attention_mask": (IDS > 0).astype(np.int64)}
MEAN = ("Pooling", {"word_embedding_dimension": 8, "pooling_mode_mean_tokens": True}, None)


@pytest.fixture
def load(bench, tmp_path):
    """Takes the modules after the encoder: each one's kind, config and weights."""

    def with_modules(*modules, named="DistilBertModel"):
        folder = tmp_path / "m"
        config = transformers.DistilBertConfig(vocab_size=10, dim=8, n_layers=1, n_heads=1)
        torch.manual_seed(0)
        transformers.DistilBertModel(config).save_pretrained(folder)
        config.architectures = [named]
        config.save_pretrained(folder)
        listed = [{"path": "", "type": "sentence_transformers.models.Transformer"}]
        for index, (kind, settings, weights) in enumerate(modules, 1):
            (own := folder / f"{index}_{kind}").mkdir()
            listed.append({"path": own.name, "type": f"sentence_transformers.models.{kind}"})
            if settings:
                (own / "config.json").write_text(json.dumps(settings))
            if weights:
                save_file(weights, own / "model.safetensors")
        (folder / "modules.json").write_text(json.dumps(listed))
        return bench.run("load", path=folder)

    return with_modules


def real_tokens(answer):
    return [states[ids > 0] for states, ids in zip(answer["last_hidden_state"], IDS, strict=True)]


def test_every_pooling_leaves_out_the_padding_on_either_side(bench, load):
    modes = {
        "lasttoken": lambda x: x[-1],
        "weightedmean": lambda x: np.average(x, 0, np.arange(1, len(x) + 1)),
        "mean_sqrt_len_tokens": lambda x: x.sum(0) / np.sqrt(len(x)),
        "mean": lambda x: x.mean(0),
        "max": lambda x: x.max(0),
        "cls": lambda x: x[0],
    }
    model = load(("Pooling", {"pooling_mode": list(modes)}, None))
    assert names(model.signature.outputs) == ["last_hidden_state", "sentence_embedding"]
    answer = bench.open(model)(CALL)
    expected = [np.concatenate([pool(x) for pool in modes.values()]) for x in real_tokens(answer)]
    np.testing.assert_allclose(answer["sentence_embedding"], expected, atol=1e-5)


def test_the_layers_after_the_pooling_have_their_weights_and_their_order(bench, load):
    rng = np.random.default_rng(0)
    matrix, bias, scale, shift = (rng.normal(size=s).astype("f") for s in ((4, 8), 4, 4, 4))
    dense = {"in_features": 8, "out_features": 4, "activation_function": "torch.nn.Sigmoid"}
    model = load(
        MEAN,
        ("Dense", dense, {"linear.weight": matrix, "linear.bias": bias}),
        ("LayerNorm", {"dimension": 4}, {"norm.weight": scale, "norm.bias": shift}),
        ("Normalize", None, None),
        named="DistilBertForMaskedLM",  # As many say, though they have no such head.
    )
    answer = bench.open(model)(CALL)
    x = np.array([tokens.mean(0) for tokens in real_tokens(answer)])
    x = 1 / (1 + np.exp(-(x @ matrix.T + bias)))
    x = (x - x.mean(1, keepdims=True)) / np.sqrt(x.var(1, keepdims=True) + 1e-5) * scale + shift
    expected = x / np.linalg.norm(x, axis=1, keepdims=True)
    np.testing.assert_allclose(answer["sentence_embedding"], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("modules", "cause"),
    [
        ([MEAN, ("LSTM", None, None)], "the module LSTM is not known"),
        ([MEAN, ("Dense", {"in_features": 8, "out_features": 4}, None)], "holds no weights"),
        ([("Pooling", {"pooling_mode": "median"}, None)], "'median' is not known"),
        ([("Pooling", {"include_prompt": False}, None)], "leaves out a prompt"),
    ],
)
def test_what_is_not_understood_gives_a_warning_and_no_embedding(bench, load, modules, cause):
    assert names(load(*modules).signature.outputs) == ["last_hidden_state"]
    assert cause in bench.warnings[0]

import json

import pytest
import transformers
from safetensors.torch import load_file, save_file

from converting import converted
from convpipe import InputError
from convpipe.commands import pipelines
from convpipe.pipeline.reader import load
from convpipe.registry.plugins import Registry

pytestmark = pytest.mark.slow
SMALL = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 8,
}


@pytest.fixture
def bert(tmp_path):
    config = transformers.BertConfig(vocab_size=50, initializer_range=0.3, **SMALL)
    transformers.BertForSequenceClassification(config).save_pretrained(tmp_path / "bert")
    return tmp_path / "bert"


def test_a_text_classifier_converts_with_dynamic_batch_and_length(bench, bert):
    source = bench.run("load", path=bert)
    assert source.signature.inputs[0].bounds == (0, 49)
    for result in converted(bench, source):
        assert str(result.signature) == (
            "input_ids[?,?] int64, attention_mask[?,?] int64, token_type_ids[?,?] int64 "
            "-> logits[?,2] float32"
        )


def test_an_image_encoder_takes_the_size_in_its_config(bench, tmp_path):
    config = transformers.ViTConfig(image_size=16, patch_size=8, **SMALL)
    transformers.ViTModel(config).save_pretrained("vit")
    (ir,) = converted(bench, bench.run("load", path=tmp_path / "vit"), to=["openvino"])
    assert str(ir.signature.inputs[0]) == "pixel_values[?,3,16,16] float32"


def test_a_head_without_weights_is_refused(bench, bert):
    weights = load_file(bert / "model.safetensors")
    save_file(
        {k: v for k, v in weights.items() if "classifier" not in k}, bert / "model.safetensors"
    )
    with pytest.raises(InputError, match=r"classifier\.bias, classifier\.weight"):
        bench.run("load", path=bert)
    assert bench.run("load", path=bert, partial=True).partial


def test_code_in_a_model_folder_needs_trust(bench, bert, tmp_path):
    (bert / "own.py").write_text(f"open({str(tmp_path / 'mark')!r}, 'w')")
    own = {"model_type": "own", "auto_map": {"AutoConfig": "own.Config", "AutoModel": "own.Model"}}
    (bert / "config.json").write_text(json.dumps(own))
    with pytest.raises(InputError, match="--trust-code"):
        bench.run("load", path=bert)
    assert not (tmp_path / "mark").exists()


def test_a_hub_name_is_no_path():
    registry = Registry()
    pipeline = load(pipelines.inspect("hf:acme/net@v2", {}), registry)
    source = registry.detect(pipeline.nodes["source"].arguments["path"])
    assert (source.stage, source.arguments) == ("hf.load", {"name": "acme/net@v2"})


def test_layers_that_the_config_leaves_out_are_refused_and_a_spare_head_is_named(bench, bert):
    weights = load_file(bert / "model.safetensors")
    more = {k.replace("layer.0", "layer.1"): v.clone() for k, v in weights.items()}
    save_file({**weights, **more}, bert / "model.safetensors")
    with pytest.raises(InputError, match=r"more layers than its config\.json"):
        bench.run("load", path=bert)
    head = {"other_head.bias": weights["classifier.bias"].clone()}
    save_file({**weights, **head}, bert / "model.safetensors")
    bench.run("load", path=bert)
    assert "no place for other_head.bias" in bench.warnings[0]

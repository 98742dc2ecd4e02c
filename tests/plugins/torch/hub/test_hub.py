import json

import numpy as np
import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from converting import converted
from convpipe import InputError, import_file
from convpipe.commands import pipelines
from convpipe.pipeline.reader import load
from convpipe.registry.detection import detect
from convpipe.registry.plugins import Registry
from convpipe_checks.validate import input_plan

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


@pytest.mark.floors
def test_a_text_classifier_converts_with_dynamic_batch_and_length(bench, bert):
    source = bench.run("load", path=bert)
    assert source.signature.inputs[0].bounds == (0, 49)
    for result in converted(bench, source):
        assert str(result.signature) == (
            "input_ids[?,?] int64, attention_mask[?,?] int64, token_type_ids[?,?] int64 "
            "-> logits[?,2] float32"
        )
        assert result.companions == ("config.json",)


@pytest.mark.parametrize("target", ["openvino", "onnx"])
def test_a_text_encoder_s_answers_can_be_recorded_before_it_is_converted(bench, bert, target):
    source = bench.run("load", path=bert)
    candidate = bench.run("convert", model=source, to=target, validate=False)
    ours, theirs = (bench.run("validate.uses", model=model) for model in (source, candidate))
    names = {spec.name: spec.name for spec in source.signature.inputs}
    plan = input_plan.for_pair(source, ours, candidate, theirs, names, {})
    assert input_plan.expected(source, ours, {}) == plan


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
    source = detect(registry, pipeline.nodes["source"].arguments["path"])
    assert (source.stage, source.arguments) == ("hf.load", {"name": "acme/net@v2"})


def test_layers_that_the_config_leaves_out_are_refused(bench, bert):
    weights = load_file(bert / "model.safetensors")
    more = {k.replace("layer.0", "layer.1"): v.clone() for k, v in weights.items()}
    save_file({**weights, **more}, bert / "model.safetensors")
    with pytest.raises(InputError, match=r"more layers than its config\.json"):
        bench.run("load", path=bert)


def without_class(folder, architectures=None):
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"architectures": architectures}))
    return folder


def saved(kind, folder, **settings):
    kind(kind.config_class(vocab_size=50, **SMALL, **settings)).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("kind", "named", "output"),
    [
        ("BertForSequenceClassification", None, "logits[?,2]"),
        ("BertForSequenceClassification", ["BertForMaskedLM"], "logits[?,2]"),
        ("BertForTokenClassification", ["BertModel"], "logits[?,?,2]"),
        ("RobertaForQuestionAnswering", None, "start_logits[?,?]"),
        ("RobertaForMaskedLM", None, "logits[?,?,50]"),
        ("LlamaForCausalLM", None, "logits[?,?,50]"),
    ],
)
def test_the_class_follows_the_weights_where_the_config_is_no_help(
    bench, tmp_path, kind, named, output
):
    folder = without_class(saved(getattr(transformers, kind), tmp_path / "m"), named)
    assert str(bench.run("load", path=folder).signature.outputs[0]).startswith(output)
    assert f"those of a {kind}" in bench.warnings[0]


def test_weights_that_suit_two_classes_need_the_flag(bench, tmp_path):
    kind = transformers.BertForSequenceClassification
    folder = without_class(saved(kind, tmp_path / "m", num_labels=1))
    with pytest.raises(InputError, match=r"(?s)classifier\.weight.*transformers:BertForMultipleC"):
        bench.run("load", path=folder)
    model = bench.run("load", path=folder, model_class=f"transformers:{kind.__name__}")
    assert str(model.signature.outputs[0]) == "logits[?,1] float32"


OWN_HEAD = """
import torch, transformers

class Scorer(transformers.BertPreTrainedModel):
    def __init__(self, config):
        super().__init__(config)
        self.bert, self.scorer = transformers.BertModel(config), torch.nn.Linear(16, 5)
        self.post_init()

    def forward(self, input_ids):
        return self.scorer(self.bert(input_ids).pooler_output)
"""


def test_a_head_that_no_class_has_is_refused_until_its_class_is_named(bench, tmp_path):
    (file := tmp_path / "own.py").write_text(OWN_HEAD)
    folder = without_class(saved(import_file(file).Scorer, tmp_path / "m"))
    with pytest.raises(InputError, match=r"(?s)scorer\.bias, scorer\.weight.*--model-class"):
        bench.run("load", path=folder)
    model = bench.run("load", path=folder, model_class=f"{file}:Scorer")
    assert bench.open(model)({"input_ids": np.ones((1, 4), int)})["output"].shape == (1, 5)


@pytest.mark.parametrize("named", [None, ["BertForMaskedLM"]])
def test_what_only_pretraining_needs_may_be_left_out(bench, tmp_path, named):
    folder = without_class(saved(transformers.BertForPreTraining, tmp_path / "m"), named)
    old = {"bert.embeddings.position_ids": torch.arange(512)[None]}
    save_file(load_file(folder / "model.safetensors") | old, folder / "model.safetensors")
    assert not bench.run("load", path=folder).partial
    assert "cls.seq_relationship.bias" in bench.warnings[0]

import importlib.util
import json

import numpy as np
import pytest
import tokenizers
import torch
import transformers

from convpipe import InputError

pytestmark = pytest.mark.slow
SMALL = {
    "hidden_size": 16,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "intermediate_size": 8,
}
BOTH_HALVES = {
    f"{half}_{key}": value
    for half in ("encoder", "decoder")
    for key, value in {"layers": 1, "attention_heads": 2, "ffn_dim": 8}.items()
}


def saved(folder, *parts):
    for part in parts:
        part.save_pretrained(folder)
    return folder


def axes(specs):
    """Each axis by its name, or else by its size."""
    return {
        spec.name: [a or n for a, n in zip(spec.axes or spec.shape, spec.shape, strict=True)]
        for spec in specs
    }


@pytest.fixture
def listener(tmp_path):
    layers = {"conv_dim": (8, 8), "conv_stride": (8, 8), "conv_kernel": (8, 8)}
    config = transformers.Wav2Vec2Config(vocab_size=12, **layers, **SMALL)
    extractor = transformers.Wav2Vec2FeatureExtractor(return_attention_mask=True)
    model = transformers.Wav2Vec2ForCTC(config)
    del model.wav2vec2.masked_spec_embed  # It serves training only, and real files lack it.
    return saved(tmp_path / "m", model, extractor)


def test_a_sound_has_any_length_and_the_inputs_that_its_extractor_makes(bench, listener):
    model = bench.run("load", path=listener)
    assert axes((*model.signature.inputs, *model.signature.outputs)) == {
        "input_values": ["batch", "length"],
        "attention_mask": ["batch", "length"],
        "logits": ["batch", None, 12],
    }
    assert "preprocessor_config.json" in model.companions


def test_an_input_that_the_user_gives_whole_gets_no_mask_added(bench, listener):
    model = bench.run("load", path=listener, inputs=["input_values[1,4000]"])
    assert axes(model.signature.inputs) == {"input_values": [1, 4000]}


def test_a_detector_takes_any_image_with_its_mask_and_is_no_generator(bench, tmp_path):
    backbone = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[4, 4], depths=[1, 1])
    config = transformers.DetrConfig(backbone_config=backbone, d_model=16, **BOTH_HALVES)
    processor = transformers.DetrImageProcessor(size={"shortest_edge": 24, "longest_edge": 64})
    folder = saved(tmp_path / "m", transformers.DetrForObjectDetection(config), processor)
    signature = bench.run("load", path=folder).signature
    assert axes(signature.inputs) == {
        "pixel_values": ["batch", 3, "height", "width"],
        "pixel_mask": ["batch", "height", "width"],
    }
    assert axes(signature.outputs)["pred_boxes"] == ["batch", 100, 4]
    fixed = bench.run("load", path=folder, inputs=["pixel_values[1,3,24,40]"])
    assert fixed.signature.inputs[1].shape == (1, 24, 40)


def test_an_image_encoder_keeps_one_size_and_says_how_to_get_others(bench, tmp_path):
    config = transformers.YolosConfig(image_size=[32, 48], **SMALL)
    processor = transformers.YolosImageProcessor(size={"shortest_edge": 32, "longest_edge": 96})
    folder = saved(tmp_path / "m", transformers.YolosForObjectDetection(config), processor)
    model = bench.run("load", path=folder)
    assert axes(model.signature.inputs) == {"pixel_values": ["batch", 3, 32, 32]}
    assert "--input 'pixel_values[?,3,?,?]'" in bench.warnings[0]
    model = bench.run("load", path=folder, inputs=["pixel_values[?,3,?,?]"])
    assert axes(model.signature.inputs) == {"pixel_values": ["batch", 3, "height", "width"]}


def test_texts_and_images_have_batches_of_their_own(bench, tmp_path):
    words = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "The": 1, "end": 2}, "?"))
    words.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    words.post_processor = tokenizers.processors.TemplateProcessing("$A end", None, [("end", 2)])
    processor = transformers.CLIPProcessor(
        transformers.CLIPImageProcessor(size=16, crop_size=16),
        transformers.PreTrainedTokenizerFast(tokenizer_object=words),
    )
    config = transformers.CLIPConfig(
        text_config={"vocab_size": 3, "bos_token_id": 0, **SMALL},
        vision_config={"image_size": 16, "patch_size": 8, **SMALL},
    )
    clip = bench.run("load", path=saved(tmp_path / "m", transformers.CLIPModel(config), processor))
    signature = clip.signature
    assert axes(signature.inputs) == {
        "input_ids": ["text_batch", "sequence"],
        "pixel_values": ["image_batch", 3, 16, 16],
        "attention_mask": ["text_batch", "sequence"],
    }
    assert axes(signature.outputs)["logits_per_image"] == ["image_batch", "text_batch"]
    assert signature.inputs[0].end_token == 2
    assert {"processor_config.json", "tokenizer.json"} <= set(clip.companions)


def test_a_classifier_that_looks_for_the_end_of_a_text_converts_and_verifies(bench, tmp_path):
    config = transformers.BartConfig(vocab_size=500, d_model=8, init_std=0.3, **BOTH_HALVES)
    torch.manual_seed(0)
    bart = transformers.BartForSequenceClassification(config).eval()
    source = bench.run("load", path=saved(tmp_path / "m", bart))
    onnx = bench.run("torch.to_onnx", model=bench.run("torch.trace", model=source))
    assert bench.run("validate", reference=source, candidate=onnx).status == "passed"
    ids = np.array([[0, 7, 2, 9, 2, 1], [0, 2, 5, 6, 8, 2]])
    call = {"input_ids": ids, "attention_mask": (ids != 1).astype(np.int64)}
    expected = bart(**{name: torch.tensor(x) for name, x in call.items()}).logits
    np.testing.assert_allclose(bench.open(onnx)(call)["logits"], expected.detach(), atol=1e-5)


def test_a_decoder_that_makes_no_tokens_of_its_own_takes_them(bench, tmp_path):
    config = transformers.T5Config(vocab_size=9, d_model=8, d_ff=8, num_layers=1, num_heads=1)
    model = bench.run("load", path=saved(tmp_path / "m", transformers.T5Model(config)))
    assert axes(model.signature.inputs)["decoder_input_ids"] == ["batch", "decoder_sequence"]


@pytest.mark.skipif(bool(importlib.util.find_spec("timm")), reason="timm is installed")
def test_a_timm_folder_says_what_to_install(bench, tmp_path):
    config = {"architecture": "resnet18", "num_classes": 10, "pretrained_cfg": {}}
    (tmp_path / "m").mkdir()
    (tmp_path / "m/config.json").write_text(json.dumps(config))
    with pytest.raises(InputError, match=r"it needs timm\. Install that with `pip install timm`"):
        bench.run("load", path=tmp_path / "m")

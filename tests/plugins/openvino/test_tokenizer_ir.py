"""The tokenizer goes into the folder as IR, if its library suits this OpenVINO."""

import importlib.metadata

import pytest

from convpipe_openvino.generators import tokenizer_ir

OWN = importlib.metadata.version("openvino")


@pytest.mark.parametrize(("release", "is_used"), [(f"{OWN}.0", True), ("2024.6.0.0", False)])
def test_only_the_library_of_the_same_release_is_imported(tmp_path, monkeypatch, release, is_used):
    (tmp_path / "openvino_tokenizers.py").touch()
    (about := tmp_path / f"openvino_tokenizers-{release}.dist-info").mkdir()
    (about / "METADATA").write_text(f"Name: openvino-tokenizers\nVersion: {release}\n")
    monkeypatch.syspath_prepend(tmp_path)
    assert bool(tokenizer_ir.imports()) == is_used

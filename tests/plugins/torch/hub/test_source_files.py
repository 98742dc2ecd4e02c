from pathlib import Path

from commands import write
from convpipe_torch.hub import source_files


def test_what_was_converted_into_a_models_folder_is_no_source_of_the_next_run():
    own = ["1_Pooling/config.json", "config.json", "pytorch_model.bin"]
    made = ["model.xml", "model.bin", "model.xml.json", "model-companions/config.json", "run.json"]
    for name in (*own, *made, "model-onnx/model.onnx", "model-onnx.json", ".convpipe/lock"):
        write(Path("net", name), "text")
    assert [path.name for path in source_files.within(Path("net"))] == ["1_Pooling", *own[1:]]

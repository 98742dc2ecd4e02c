import json
import unicodedata

import pytest

from commands import write
from convpipe_tensorflow.load.detection import detect


@pytest.mark.parametrize(("on_disk", "typed"), [("NFC", "NFD"), ("NFD", "NFC")])
def test_paths_from_other_systems_find_their_files(on_disk, typed):
    name, spelt = (unicodedata.normalize(form, "modèle") for form in (on_disk, typed))
    graph, index = write(f"{name}/{name}.pb", "g"), write(f"{name}/train/{name}.index", "i")
    keys = {
        "distribution-root": spelt,
        "model-graphdef": f"{spelt}.pb",
        "model-checkpoint": f"train\\{spelt}",
    }
    arguments = detect(write("c.json", json.dumps(keys))).arguments
    assert arguments["path"].samefile(graph)
    assert arguments["weights"].with_suffix(".index").samefile(index)

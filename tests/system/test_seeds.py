from pathlib import Path

import pytest

import convpipe
from commands import TOY, record_of, stage_of, toy
from commands import convpipe as command

PROBE = TOY.with_name("probe_plugin.py")


def look(file=None, **options):
    document = toy(plugin=PROBE, a=("probe.look", {})) | (file or {})
    record = convpipe.run(document, cache=False, **options)
    return record["seed"], stage_of(record, "a")["result"]


def test_the_flag_beats_the_variable_and_the_variable_the_file(monkeypatch):
    assert [look()[0], look({"seed": 3})[0]] == [0, 3]
    monkeypatch.setenv("CONVPIPE_SEED", "5")
    assert [look({"seed": 3})[0], look({"seed": 3}, seed=0)[0]] == [5, 0]


def test_a_random_seed_is_recorded_and_repeats_python_numpy_and_hashes():
    (seed, first), (other, second) = look({"seed": "random"}), look(seed="random")
    assert seed != other and not set(first["drawn"]) & set(second["drawn"])
    assert look(seed=seed)[1]["drawn"] == first["drawn"]


def test_seeding_imports_no_framework():
    assert look({"deterministic": True})[1]["frameworks"] == []


@pytest.mark.parametrize("seed", [-1, 2**32, 1.5, "rand", True])
def test_a_bad_seed_is_refused_wherever_it_stands(seed, monkeypatch):
    with pytest.raises(convpipe.InputError, match="The seed must be a whole number"):
        look(seed=seed)
    with pytest.raises(convpipe.InputError, match=r"'seed': the seed must be .* or 'random'"):
        look({"seed": seed})
    monkeypatch.setenv("CONVPIPE_SEED", str(seed))
    with pytest.raises(convpipe.InputError, match="CONVPIPE_SEED must be"):
        look()


def test_a_saved_pipeline_holds_the_number_that_random_chose():
    Path("model.bin").write_text("no model")  # The pipeline is saved before anything is loaded.
    record = record_of("convert", "model.bin", "--seed=random", "--save-pipeline=p.yaml", expect=2)
    assert record["stages"] and f"\nseed: {record['seed']}\n" in Path("p.yaml").read_text()
    assert command("run", "p.yaml", "--seed=x").stderr.count("or 'random', not 'x'") == 1


@pytest.mark.slow
@pytest.mark.parametrize("framework", ["torch", "tensorflow"])
def test_frameworks_are_seeded_whether_or_not_the_stage_declares_them(framework):
    def results(uses, **file):
        stages = {name: (f"probe.{name}", {"framework": framework}) for name in uses}
        record = convpipe.run(toy(plugin=PROBE, **stages) | file)
        return [stage["result"] for stage in record["stages"]]

    declared, undeclared = results([framework, "undeclared"], seed=1, deterministic=True)
    assert declared == undeclared and declared["deterministic"]
    (other,) = results(["undeclared"], seed=2)
    assert not set(other["drawn"]) & set(declared["drawn"]) and not other["deterministic"]

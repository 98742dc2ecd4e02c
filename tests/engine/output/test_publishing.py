import hashlib
import itertools
import json
import textwrap
from pathlib import Path

import pytest

import convpipe
from commands import toy, write
from convpipe.commands import pipelines
from convpipe.engine.failed_checks import save_reproducer


def conversion(slope=2.0, error=0.0, name="model"):
    return toy(
        source=("toy.linear", {"slope": slope}),
        converted=("toy.convert", {"model": "source", "error": error}),
        check=("validate", {"reference": "source", "candidate": "converted"}),
        publish={name: "converted"},
    )


def published():
    return {file.name: file.read_bytes() for file in Path("out").glob("model*")}


def test_a_model_is_copied_under_its_name_with_its_evidence():
    convpipe.run(conversion(name="v2/net"), output="out")
    evidence = json.loads(Path("out/v2/net.txt.json").read_text())
    assert (evidence["version"], evidence["verdict"]) == (1, "passed")
    assert evidence["files"]["net.bin"] == hashlib.sha256(b"2.0").hexdigest()
    assert evidence["checks"][0]["limit"] == 1e-4
    assert Path("out/v2/net.bin").stat().st_nlink == 1


def test_identical_files_are_left_as_they_are():
    convpipe.run(conversion(), output="out")
    before = [file.stat().st_ino for file in sorted(Path("out").glob("model*"))]
    convpipe.run(conversion(), output="out")
    assert [file.stat().st_ino for file in sorted(Path("out").glob("model*"))] == before


def test_a_failed_run_leaves_the_earlier_model_and_its_evidence():
    convpipe.run(conversion(), output="out")
    before = published()
    with pytest.raises(convpipe.CheckError):
        convpipe.run(conversion(error=0.1), output="out")
    assert published() == before
    assert json.loads(Path("out/run.json").read_text())["status"] == "failed"


def test_a_verdict_on_other_files_does_not_count():
    pipeline = conversion()
    pipeline["stages"]["again"] = {
        "uses": "toy.convert",
        "with": {"model": "converted", "error": -1},
    }
    pipeline["stages"]["converted"]["with"]["error"] = 1
    pipeline["stages"]["check"]["with"]["candidate"] = "again"
    with pytest.raises(convpipe.CheckError, match="No check passed on its very files"):
        convpipe.run(pipeline, output="out")
    assert not published()


def test_an_unchecked_model_is_published_as_unverified_where_allowed():
    pipeline = toy(a=("toy.linear", {}), publish={"model": "a"}) | {"allow_unverified": True}
    convpipe.run(pipeline, output="out")
    assert json.loads(published()["model.txt.json"])["verdict"] == "unverified"


def test_nothing_is_published_while_a_stage_downstream_of_it_fails():
    pipeline = conversion()
    pipeline["stages"]["bad"] = {
        "uses": "toy.misbehave",
        "with": {"how": "raise"},
        "needs": "check",
    }
    with pytest.raises(convpipe.StageError):
        convpipe.run(pipeline, output="out")
    assert not published()


def test_a_source_is_never_replaced():
    source = write("out/a/text.txt", "mine")
    twice = toy(
        r=("toy.read", {"path": source}), a=("toy.join", {"parts": ["r", "r"]}), publish={"a": "a"}
    )
    with pytest.raises(convpipe.InputError, match="a source of this run"):
        convpipe.run(twice, output="out")
    assert source.read_text() == "mine"


def test_an_output_folder_that_is_a_file_is_refused_before_anything_runs():
    with pytest.raises(convpipe.InputError, match="it is a file"):
        convpipe.run(conversion(), output=write("out", "mine"))


def test_a_kill_at_any_rename_leaves_no_mismatched_pair_and_is_recovered(monkeypatch):
    class Killed(BaseException):
        pass

    real = Path.replace
    for survived in itertools.count():
        convpipe.run(conversion(slope=2), output="out")
        budget = iter(range(survived))

        def replace(source, target, budget=budget):
            if "staging" in (source.parent.name, target.parent.name) and next(budget, None) is None:
                raise Killed
            return real(source, target)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "replace", replace)
            try:
                convpipe.run(conversion(slope=3), output="out")
                break
            except Killed:
                files = published()
        if "model.txt" in files:
            assert files["model.txt"] == b"converted " + files["model.bin"]
        convpipe.run(toy(a=("toy.write", {})), output="out")
        assert (published()["model.txt"], published()["model.bin"]) == (b"converted 3.0", b"3.0")
    assert survived == 5


def test_files_in_the_way_that_are_not_convpipes_are_kept():
    write("out/model.bin", "mine")
    write("out/run.json", "mine too")
    record = convpipe.run(conversion(), output="out")
    assert record["published"][0]["moved_aside"] == ["model.bin.bak"]
    write("out/model.bin", "edited")
    convpipe.run(conversion(slope=3), output="out")
    backups = {file.name: file.read_text() for file in Path("out").glob("*.bak*")}
    assert backups == {
        "model.bin.bak": "mine",
        "model.bin.bak1": "edited",
        "run.json.bak": "mine too",
    }


def test_the_evidence_names_the_reference_and_warns_if_it_was_converted():
    pipeline = conversion()
    pipeline["stages"]["other"] = {
        "uses": "toy.convert",
        "with": {"model": "source", "error": 1e-6},
    }
    pipeline["stages"]["check"]["with"]["reference"] = "other"
    convpipe.run(pipeline, output="out")
    evidence = json.loads(published()["model.txt.json"])
    assert evidence["checks"][0]["reference"]["stage"] == "other"
    assert "is itself converted" in evidence["warnings"][0]


def with_stages(code, **stages):
    """A pipeline of toy stages, and of those in `code`."""
    header = "from dataclasses import replace\nfrom convpipe import *\n"
    hook = "\n@hookimpl\ndef convpipe_stages():\n    return [own]\n"
    pipeline = toy(**stages)
    pipeline["plugins"].append(str(write("own.py", header + textwrap.dedent(code) + hook)))
    return pipeline


def test_a_converted_model_is_not_verified_by_comparing_it_with_itself():
    pipeline = conversion(error=1)
    pipeline["stages"]["twin"] = pipeline["stages"]["converted"]
    pipeline["stages"]["check"]["with"]["reference"] = "twin"
    with pytest.raises(convpipe.CheckError, match="compared only with itself"):
        convpipe.run(pipeline, output="out")
    assert not published()


def test_a_model_is_not_verified_by_what_was_made_from_it():
    pipeline = toy(
        source=("toy.linear", {}),
        wrong=("toy.convert", {"model": "source", "error": 1}),
        child=("toy.convert", {"model": "wrong"}),
        mended=("toy.convert", {"model": "wrong", "error": -1}),
        circular=("validate", {"reference": "child", "candidate": "wrong"}),
        check=("validate", {"reference": "source", "candidate": "mended"}),
        publish={"model": "wrong"},
    )
    with pytest.raises(convpipe.CheckError, match="compared only with itself"):
        convpipe.run(pipeline, output="out")
    assert not published()


def test_a_model_that_equals_a_verified_one_shares_its_verdict():
    pipeline = conversion() | {"publish": {"model": "twin"}}
    pipeline["stages"]["twin"] = pipeline["stages"]["converted"]
    pair = {"reference": "converted", "candidate": "twin"}
    pipeline["stages"]["same"] = {"uses": "validate", "with": pair}
    convpipe.run(pipeline, output="out")
    checks = json.loads(published()["model.txt.json"])["checks"]
    assert {check["stage"] for check in checks} == {"check", "same"}


def test_a_model_does_not_replace_a_file_of_another_published_model():
    code = """
        class Other(Model):
            entry = "model.param"

        @stage("own")
        def own(ctx: Context) -> Other:
            for name in ("model.param", "model.bin"):
                (ctx.out / name).write_text("other")
            return Other(ctx.out, signature=Signature(inputs=(), outputs=()))
    """
    other = with_stages(code, a=("own", {}), publish={"model": "a"}) | {"allow_unverified": True}
    convpipe.run(conversion(), output="out")
    before = published()
    with pytest.raises(convpipe.InputError, match=r"model\.bin, a file of model\.txt"):
        convpipe.run(other, output="out")
    assert published() == before
    Path("out/model.txt").unlink()
    convpipe.run(other, output="out")


def test_a_users_file_stays_theirs_though_an_equal_one_was_published():
    write("out/model.bin", "2.0")
    convpipe.run(conversion(slope=2), output="out")
    convpipe.run(conversion(slope=3), output="out")
    assert [file.read_text() for file in Path("out").glob("*.bak*")] == ["2.0"]


def test_a_log_that_is_not_convpipes_is_kept():
    write("logs/train.log", "mine")
    for _ in range(2):
        convpipe.run(toy(train=("toy.write", {})), output=".", cache=False)
    logs = {file.name: file.read_text() for file in Path("logs").iterdir()}
    assert logs == {"train.log": "chatter\n", "train.log.bak": "mine"}


def test_a_reproducer_replaces_only_an_earlier_one_that_is_no_source():
    made = convpipe.Files(write("made/reproduce.py", "new").parent)
    mine = write("out/diagnosis/check/model.onnx", "mine")
    for _ in range(2):
        assert save_reproducer(made, Path("out"), "check", []) == "diagnosis/check-2"
    source = write("out/diagnosis/check-2/model.onnx", "source")
    assert save_reproducer(made, Path("out"), "check", [source]) == "diagnosis/check-3"
    assert (mine.read_text(), source.read_text()) == ("mine", "source")


def test_a_saved_pipeline_does_not_replace_a_source_by_another_name():
    model = write("models/net.onnx", "mine")
    document = pipelines.convert(model, "openvino", {})
    with pytest.raises(convpipe.InputError, match="a source of this run"):
        pipelines.save(document, Path("models/../models/net.onnx"), seed=0, flags="")
    assert model.read_text() == "mine"


def test_a_result_that_cannot_be_recorded_fails_the_run():
    code = """
        @flow("own")
        def own(ctx: FlowContext) -> Model:
            return replace(ctx.submit("toy.linear").result(), settings={"odd": object()})
    """
    with pytest.raises(convpipe.StageError, match="Unable to serialize"):
        convpipe.run(with_stages(code, a=("own", {})), output="out")

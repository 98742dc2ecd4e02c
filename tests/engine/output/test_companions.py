import itertools
import json
import shutil
from pathlib import Path

import convpipe
from commands import toy, write
from convpipe import Model, Signature
from convpipe.engine.cache import digests
from convpipe.engine.output.journal import OutputFolder
from convpipe.engine.output.layout import Proof, lay_out
from convpipe.files.evidence_file import Evidence

TEXT = {"config.json": "text", "tokenizer.json": "words"}
IMAGE = {"config.json": "image", "preprocessor_config.json": "pixels"}
OUT = Path("out")


class First(Model):
    entry = "model.a"


class Second(Model):
    entry = "model.b"


def publish(companions, *kinds, name="model", sources=()):
    """Each model's file holds its companions, so that a mismatch shows."""
    deliveries = []
    for kind in kinds:
        shutil.rmtree(folder := Path("made", kind.kind), ignore_errors=True)
        for file, text in {**companions, kind.entry: json.dumps(companions)}.items():
            write(folder / file, text)
        model = kind(folder, signature=Signature(inputs=(), outputs=()), companions=(*companions,))
        deliveries.append(delivery := lay_out(name, model, digests.of_folder(folder)))
        delivery.proofs = {delivery.target: Proof(evidence={"verdict": "passed"}, calls=None)}
    OUT.mkdir(exist_ok=True)
    return OutputFolder(OUT, sources).deliver(deliveries)[0].delivery.companions_in


def companions_of(name):
    published = Evidence.of(OUT / name)
    assert all(map(published.is_intact, published.digests))
    return {name: file.read_text() for name, file in published.companions.items()}


def beside():
    return {f.name: f.read_text() for f in OUT.iterdir() if f.name in {*TEXT, *IMAGE}}


def test_of_two_models_in_a_pipeline_the_later_has_a_folder_and_the_user_is_told():
    pipeline = toy(
        text=("toy.linear", {"companions": TEXT}),
        converted=("toy.convert", {"model": "text"}),
        image=("toy.linear", {"companions": IMAGE}),
        publish={"one": "converted", "two": "image", "same": "text"},
    )
    record = convpipe.run(pipeline | {"allow_unverified": True}, output=OUT)
    assert beside() == companions_of("one.txt") == companions_of("same.txt") == TEXT
    assert companions_of("two.txt") == IMAGE
    (warning,) = record["warnings"]
    assert "two.txt" in warning and "two-companions" in warning


def test_both_targets_share_their_companions_and_another_model_replaces_them_all():
    publish(TEXT, First)
    publish(TEXT, Second)
    assert beside() == companions_of("model.a") == companions_of("model.b") == TEXT
    publish(IMAGE, First, Second)
    assert beside() == companions_of("model.a") == companions_of("model.b") == IMAGE
    publish({}, First)
    assert beside() == IMAGE and companions_of("model.a") == {}
    publish({}, Second)
    assert beside() == {} and not list(OUT.glob("*.bak*"))


def test_a_target_that_stays_keeps_its_companions_until_it_is_removed():
    publish(TEXT, First, Second)
    assert publish(IMAGE, First) == "model-companions"
    assert (beside(), companions_of("model.b"), companions_of("model.a")) == (TEXT, TEXT, IMAGE)
    assert publish({"config.json": "third"}, First) == "model-companions"
    assert [file.name for file in (OUT / "model-companions").iterdir()] == ["config.json"]
    publish(TEXT, Second, name="other")
    assert publish(IMAGE, Second) == "model-companions-2"
    (OUT / "other.b").unlink()
    assert publish(TEXT, First, Second) == "."
    assert not list(OUT.glob("*companions*"))


def test_a_users_files_stay_where_they_are_even_if_they_equal_the_companions():
    write(OUT / "config.json", "text")
    assert publish(TEXT, First) == "."
    assert publish(IMAGE, First) == "model-companions"
    assert beside() == {"config.json": "text"} and companions_of("model.a") == IMAGE


def test_a_companion_that_the_run_reads_stays_and_an_edited_one_is_kept():
    publish(TEXT, First)
    write(OUT / "config.json", "edited")
    publish(TEXT, First)
    assert (OUT / "config.json.bak").read_text() == "edited"
    assert publish(IMAGE, First, sources=[OUT / "tokenizer.json"]) == "model-companions"
    assert beside() == {"tokenizer.json": "words"}


def test_a_kill_never_leaves_a_model_beside_the_companions_of_another(monkeypatch):
    class Killed(BaseException):
        pass

    def dying(real, budget):
        def step(*arguments, **options):
            if next(budget, None) is None:
                raise Killed
            return real(*arguments, **options)

        return step

    for survived in itertools.count():
        publish(TEXT, First, Second)
        with monkeypatch.context() as patch:
            budget = iter(range(survived))
            for name in ("replace", "unlink"):
                patch.setattr(Path, name, dying(getattr(Path, name), budget))
            try:
                publish(IMAGE, First, Second)
                break
            except Killed:
                pass
        for file in OUT.glob("model.?"):
            assert json.loads(file.read_text()) == beside() == companions_of(file.name)
        OutputFolder(OUT, []).recover()
        assert beside() == companions_of("model.a") == companions_of("model.b")
    assert survived > 8

"""Build a model's candidates, and decide in plain runtimes which are honest and which are faults.

A candidate without a fault is honest if it decides as the reference does on nearly all plausible
rows. A row is changed if an integer or a shape differs, or a float is off by twice the precision's
limit, against its own size or the 99th percentile of its output, whichever is larger. A fault
counts if it changes three rows more than three times those that its honest twin, of the same form,
changes.
"""

import hashlib
import importlib
import json
import shutil
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import onnx
import openvino

from mutation.edits import Edit, planted, together
from mutation.forms import FORMS, Form
from mutation.graphs import Subject, Tensors, session

FOLDER = Path(__file__).parents[2] / "runs" / "mutation"
SETS = ("first", "second")
MODELS = ("classifier", "encoder", "detector", "recurrent", "tabular")
LIMITS = {"f32": 1e-4, "f16": 1e-2, "int8": 1e-1}
AGREEMENT = {"f32": 0.999, "f16": 0.99, "int8": 0.97}
PLAUSIBLE_ROWS, DATA_ROWS, CALIBRATION_ROWS = 2048, 256, 128
# Each fault is planted once, in the precision whose turn it is. If it does not count there, it goes
# to the next finer one, so the coarse ones get more turns.
TURNS = ("int8", "f16", "f32", "int8", "f16")


@dataclass(frozen=True)
class Case:
    model: str
    fault: str | None
    form: str
    precision: str
    file: str
    counts: bool
    """The fault changes the answers, or the candidate without one is honest."""
    changed_rows: int
    agreement: float

    def __str__(self) -> str:
        return f"{self.model}/{self.fault or 'honest'}/{self.form}"


def cases_of(root: Path, set_name: str, model: str) -> list[Case]:
    """Build into `root/set_name/model`, unless these very sources already have."""
    folder, here = root / set_name / model, Path(__file__).parent
    names = ("cases", "edits", "forms", "graphs", f"{set_name}_set", f"models/{model}")
    sources = b"".join((here / f"{name}.py").read_bytes() for name in names)
    index = folder / f"cases-{hashlib.sha256(sources).hexdigest()[:12]}.json"
    if not index.exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        index.write_text(json.dumps([asdict(c) for c in _build(folder, set_name, model)], indent=1))
    return [Case(**fields) for fields in json.loads(index.read_text())]


def _build(folder: Path, set_name: str, model: str) -> Iterator[Case]:
    plan = importlib.import_module(f"mutation.{set_name}_set")
    subject = importlib.import_module(f"mutation.models.{model}").build(plan.SEED, plan.VARIANT)
    examiner = _Examiner(folder, model, subject, plan.SEED)
    twins = [(form, examiner.examine(form)) for form in FORMS]
    yield from (twin for _, twin in twins)
    for index, (name, fault) in enumerate(plan.FAULTS[model].items()):
        turn = list(LIMITS).index(TURNS[index % len(TURNS)])
        for precision in list(LIMITS)[turn::-1]:
            honest = [(f, twin) for f, twin in twins if twin.counts and f.precision == precision]
            if not honest:
                continue
            form, twin = honest[index % len(honest)]
            case = examiner.examine(form, name, fault, twin)
            if case.counts:
                break
        yield case


class _Examiner:
    """Holds a reference's answers on the plausible inputs, and measures candidates against them."""

    def __init__(self, folder: Path, model: str, subject: Subject, seed: int):
        self.folder, self.model, self.subject = folder, model, subject
        rng = np.random.default_rng([seed, 1])
        np.savez(folder / "data.npz", **subject.draw(rng, DATA_ROWS))
        self.calibration, self.calls = (
            [subject.draw(rng, subject.batch) for _ in range(rows // subject.batch)]
            for rows in (CALIBRATION_ROWS, PLAUSIBLE_ROWS)
        )
        onnx.save(subject.model, folder / "reference.onnx")
        self.wanted = self._answers(folder / "reference.onnx")
        self.scales = {
            name: np.percentile(np.abs(np.concatenate([x[name] for x in self.wanted])), 99)
            for name in self.wanted[0]
        }

    def examine(
        self,
        form: Form,
        name: str | None = None,
        fault: Edit | None = None,
        twin: Case | None = None,
    ) -> Case:
        file = self.folder / f"{name or 'honest'}-{form.name}{form.suffix}"
        form.write(planted(self.subject.model, fault or together()), file, self.calibration)
        pairs = list(zip(self.wanted, self._answers(file), strict=True))
        changed = sum(self._changed(*pair, 2 * LIMITS[form.precision]) for pair in pairs)
        decide = self.subject.decide
        same = np.concatenate([decide(want) == decide(got) for want, got in pairs])
        agreement = float(same.reshape(PLAUSIBLE_ROWS, -1).all(1).mean())
        if twin:
            counts = changed >= 3 * twin.changed_rows + 3
        else:
            counts = agreement >= AGREEMENT[form.precision]
        return Case(
            self.model, name, form.name, form.precision, file.name, counts, changed, agreement
        )

    def _changed(self, wanted: Tensors, given: Tensors, limit: float) -> int:
        rows = np.zeros(self.subject.batch, bool)
        for name, want in wanted.items():
            got = given[name]
            if got.shape != want.shape:
                return len(rows)
            room = limit * np.maximum(abs(want), self.scales[name]) if want.dtype == "f4" else 0
            rows |= ~(abs(got - want) <= room).reshape(len(rows), -1).all(1)
        return int(rows.sum())

    def _answers(self, file: Path) -> list[Tensors]:
        names = [output.name for output in self.subject.model.graph.output]
        if file.suffix == ".onnx":
            runtime = session(str(file))
            return [dict(zip(names, runtime.run(names, call), strict=True)) for call in self.calls]
        settings = {"INFERENCE_PRECISION_HINT": "f32", "INFERENCE_NUM_THREADS": 1}
        answers = map(openvino.Core().compile_model(file, "CPU", settings), self.calls)
        return [{name: answer[name] for name in names} for answer in answers]

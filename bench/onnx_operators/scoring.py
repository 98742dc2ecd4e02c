"""Convert each case with its check, then judge the IR in plain OpenVINO."""

import multiprocessing
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import onnx
import openvino as ov
from onnx.backend.test.runner import Runner

from convpipe import ConvpipeError
from convpipe.testing import Workbench
from onnx_operators.cases import Case

ROUNDING = 1e-6


@dataclass(frozen=True)
class Outcome:
    name: str
    status: Literal["right", "imprecise", "refused", "wrong"]
    """`imprecise` misses the suite's tolerance, but only by the rounding of float32."""
    message: str = ""


def judge(cases: list[Case], *, with_example: bool) -> Iterator[Outcome]:
    """In one worker process. A runtime that ends it publishes nothing, which is a refusal."""
    pending = list(reversed(cases))
    while pending:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as worker:
            while pending:
                case = pending.pop()
                try:
                    yield worker.submit(_outcome, case, with_example).result()
                except BrokenProcessPool:
                    yield Outcome(case.name, "refused", "The process ended.")
                    break


def _outcome(case: Case, with_example: bool) -> Outcome:
    with tempfile.TemporaryDirectory() as folder:
        source, example = Path(folder, "source.onnx"), Path(folder, "example.npz")
        onnx.save(case.model, source)
        # An example may hold no NaN. The published file is judged with them.
        np.savez(
            example, **{n: np.where(x == x, x, np.zeros_like(x)) for n, x in case.inputs.items()}
        )
        examples = [example] if with_example and case.inputs else None
        bench = Workbench(Path(folder))
        try:
            model = bench.run("convert", model=bench.run("load", path=source), example=examples)
        except ConvpipeError as error:
            return Outcome(case.name, "refused", " ".join(str(error).split()))
        answers = ()
        try:
            compiled = ov.compile_model(model.file, "CPU", {"INFERENCE_PRECISION_HINT": "f32"})
            answers = compiled(case.inputs).to_tuple()
            Runner.assert_similar_outputs(case.answers, answers, case.rtol, case.atol)
        except (AssertionError, RuntimeError) as error:
            status = "imprecise" if _differ_by_rounding(answers, case.answers) else "wrong"
            return Outcome(case.name, status, " ".join(str(error).split()))
    return Outcome(case.name, "right")


def _differ_by_rounding(answers, expected) -> bool:
    """Some cases ask for 1e-17 where float32 gives 0, or for a zero in a spectrum to 1e-7."""
    return len(answers) == len(expected) and all(
        (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
        and wanted.dtype.kind == "f"
        and np.allclose(
            got, wanted, 0, ROUNDING * np.abs(wanted[np.isfinite(wanted)]).max(initial=1)
        )
        for got, wanted in zip(answers, expected, strict=True)
    )

"""Stages that need no framework, for testing the engine."""

import ctypes
import os
import subprocess
import sys
import time
from pathlib import Path
from typing import Literal

import numpy as np

from convpipe import (
    Backend,
    Context,
    ConvpipeError,
    Files,
    FlowContext,
    Model,
    Signature,
    TensorSpec,
    UnsupportedError,
    flow,
    hookimpl,
    stage,
)


class Linear(Model):
    entry = "model.txt"


@stage("toy.write")
def write(ctx: Context, text: str = "hello", rate: float = 0.5, tally: str = "") -> Files:
    """Write some text."""
    print("chatter")
    if tally:
        with Path(tally).open("a") as file:
            file.write("ran\n")
    (ctx.out / "text.txt").write_text(text, encoding="utf-8")
    ctx.result.update(rate=np.float32(rate), random=np.random.random())
    return Files(ctx.out)


@stage("toy.read")
def read(ctx: Context, path: Path) -> Files:
    ctx.keep(path, "text.txt")
    return Files(ctx.out)


@stage("toy.join")
def join(ctx: Context, parts: list[Files]) -> Files:
    (ctx.out / "text.txt").write_text("".join((p.path / "text.txt").read_text() for p in parts))
    return Files(ctx.out)


@stage("toy.follow")
def follow(ctx: Context, path: Path) -> Files:
    """Read the file that another one names."""
    ctx.depends_on(target := path.with_name(path.read_text()))
    ctx.keep(target, "text.txt")
    return Files(ctx.out)


@stage("toy.clock", cache=False)
def clock(ctx: Context) -> Files:
    (ctx.out / "text.txt").write_text("the same")
    return Files(ctx.out)


@stage("toy.meet")
def meet(ctx: Context, mine: str, other: str) -> Files:
    """Wait for a stage that runs at the same time."""
    Path(mine).touch()
    while not Path(other).exists():
        time.sleep(0.01)
    return Files(ctx.out)


@stage("toy.misbehave")
def misbehave(
    ctx: Context,
    how: Literal["segfault", "hang", "raise", "exit", "refuse", "once", "edit", "nothing"],
    path: Path | None = None,
) -> Files:
    if how == "segfault":
        ctypes.string_at(0)
    elif how == "hang":
        child = subprocess.Popen([sys.executable, "-c", "import time; time.sleep(600)"])
        Path("draft").write_text(f"{os.getppid()} {os.getpid()} {child.pid}")
        Path("draft").rename("pids")
        time.sleep(600)
    elif how == "exit":
        os._exit(0)
    elif how == "refuse":
        raise UnsupportedError("No such operation.")
    elif how == "edit":
        path.write_text("something else")
    elif how == "nothing":
        return None
    elif how == "raise" or not Path("tried").exists():
        Path("tried").touch()
        raise ZeroDivisionError("oh no")
    return Files(ctx.out)


@flow("toy.fallback")
def fallback(ctx: FlowContext, first: str = "raise") -> Files:
    try:
        return ctx.submit(misbehave, how=first).result()
    except ConvpipeError:
        return ctx.submit("toy.write").result()


@stage("toy.linear")
def linear(ctx: Context, slope: float = 2.0, companions: dict[str, str] | None = None) -> Linear:
    for name, text in (companions or {}).items():
        (ctx.out / name).write_text(text)
    (ctx.out / "model.txt").write_text("see model.bin")
    (ctx.out / "model.bin").write_text(str(slope))
    x, y = (TensorSpec(name=name, dtype="float32", shape=(None, 3)) for name in "xy")
    signature = Signature(inputs=(x,), outputs=(y,))
    return Linear(ctx.out, signature=signature, companions=tuple(companions or ()))


@stage("toy.convert", role="convert")
def convert(ctx: Context, model: Linear, error: float = 0.0) -> Linear:
    slope = float((model.path / "model.bin").read_text())
    (ctx.out / "model.txt").write_text(f"converted {slope}")
    (ctx.out / "model.bin").write_text(str(slope + error))
    return Linear(ctx.out, signature=model.signature)


def open_linear(model, *, device, settings):
    slope = float((model.path / "model.bin").read_text())
    return lambda inputs: {"y": inputs["x"] * slope}


@hookimpl
def convpipe_stages():
    return [write, read, join, follow, clock, meet, misbehave, fallback, linear, convert]


@hookimpl
def convpipe_backends():
    return [Backend(model_type=Linear, open=open_linear)]

"""Kill a run, or one of its workers, at a random moment, and look at what is left."""

import contextlib
import hashlib
import json
import os
import random
import subprocess
import sys
import time
import uuid
from pathlib import Path

import psutil

from commands import record_of, toy, write
from convpipe.engine.cache import upkeep
from convpipe.engine.cache.store import Store, default_folder


def pipeline(slope):
    stages = {
        "source": ("toy.linear", {"slope": slope}),
        "model": ("toy.convert", {"model": "source"}),
        "check": ("validate", {"reference": "source", "candidate": "model"}),
    }
    return write("p.yaml", json.dumps(toy({"model": "model"}, **stages)))


def marked(mark):
    found = []
    for process in psutil.process_iter():
        with contextlib.suppress(psutil.Error):
            if process.environ().get("RUN_MARK") == mark and process.status() != "zombie":
                found.append(process)
    return found


def published_slope():
    """None if the model is absent. Its files and its evidence must belong together."""
    if not Path("out/model.txt").exists():
        return None
    evidence = json.loads(Path("out/model.txt.json").read_text())
    for name, digest in evidence["files"].items():
        assert hashlib.sha256(Path("out", name).read_bytes()).hexdigest() == digest
    return float(Path("out/model.bin").read_text())


def survive_kills(count, victim, seed=0):
    rng, store = random.Random(seed), Store(default_folder())
    began = time.monotonic()
    whole = record_of("run", pipeline(1), "-o", "out")
    lifetime = time.monotonic() - began
    for slope in range(2, count + 2):
        mark, before = uuid.uuid4().hex, len(list(store.entries.iterdir()))
        command = [sys.executable, "-m", "convpipe", "run", pipeline(slope), "-o", "out"]
        environment = os.environ | {"RUN_MARK": mark}
        with subprocess.Popen(command, stderr=subprocess.PIPE, env=environment) as process:
            process.stderr.readline()  # Before its first line it has written nothing.
            time.sleep(rng.uniform(0, min(whole["seconds"] * 1.2, lifetime)))
            workers = [one for one in marked(mark) if one.pid != process.pid]
            with contextlib.suppress(psutil.Error):
                (rng.choice(workers) if victim == "worker" and workers else process).kill()
            assert b"Traceback" not in process.communicate(timeout=60)[1]
        deadline = time.monotonic() + 10
        while marked(mark):
            assert time.monotonic() < deadline, "A process outlived its run."
            time.sleep(0.02)
        assert published_slope() in (slope - 1, slope, None)
        assert upkeep.verify(store) == []
        done = len(list(store.entries.iterdir())) - before
        record = record_of("run", "p.yaml", "-o", "out")
        assert published_slope() == slope and record["workers"] == whole["workers"] - done

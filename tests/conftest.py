import gc
import logging
import os
from pathlib import Path

import pytest

import convpipe
from convpipe.system.libraries import NO_TELEMETRY
from convpipe.testing import Workbench

os.environ.update(NO_TELEMETRY, TF_CPP_MIN_LOG_LEVEL="3", OMP_WAIT_POLICY="passive")

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("CONVPIPE_TEST_DATA", ROOT.parent / "shared")).absolute()


def pytest_collection_finish():
    """Spare two costs that only a process with every framework in it, under pytest, has."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 20)
    # pytest listens to each logger that does not propagate, and torch then writes out every graph.
    trace = logging.getLogger("torch.__trace")
    trace.propagate = trace.disabled = True


@pytest.fixture(autouse=True, scope="session")
def warm():
    """The runs that tests start in this process import each framework once."""
    with convpipe.warm():
        yield


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own cache and working directory."""
    monkeypatch.setenv("CONVPIPE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)
    # Output is as in a log. readline, which pytest imports, sets this behind `os.environ`'s back.
    monkeypatch.delenv("COLUMNS", raising=False)
    os.unsetenv("COLUMNS")
    monkeypatch.delenv("FORCE_COLOR", raising=False)


@pytest.fixture
def bench(tmp_path):
    return Workbench(tmp_path / "bench")


@pytest.fixture
def root():
    return ROOT


@pytest.fixture
def shared():
    if not (SHARED / "corpus").is_dir():
        pytest.skip(f"no test data in {SHARED}; set CONVPIPE_TEST_DATA")
    return SHARED


@pytest.fixture
def corpus(shared):
    return shared / "corpus"

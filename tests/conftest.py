import os
from pathlib import Path

import pytest

from convpipe.system.libraries import NO_TELEMETRY
from convpipe.testing import Workbench

os.environ.update(NO_TELEMETRY, TF_CPP_MIN_LOG_LEVEL="3", OMP_WAIT_POLICY="passive")

ROOT = Path(__file__).parents[1]
SHARED = Path(os.environ.get("CONVPIPE_TEST_DATA", ROOT.parent / "shared")).absolute()


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test has its own cache and working directory."""
    monkeypatch.setenv("CONVPIPE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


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

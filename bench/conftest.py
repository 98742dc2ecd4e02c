import os
from pathlib import Path

import pytest

from convpipe.system.libraries import NO_TELEMETRY

os.environ.update(NO_TELEMETRY, TF_CPP_MIN_LOG_LEVEL="3")
pytest_plugins = ["convpipe.testing"]

SHARED = Path(os.environ.get("CONVPIPE_TEST_DATA", Path(__file__).parents[2] / "shared")).absolute()
LINES = []


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    monkeypatch.setenv("CONVPIPE_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def shared():
    if not (SHARED / "corpus").is_dir():
        pytest.skip(f"no test data in {SHARED}; set CONVPIPE_TEST_DATA")
    return SHARED


@pytest.fixture
def once(benchmark):
    """Time a job that is too long to repeat."""
    return lambda job, *args, **kwargs: benchmark.pedantic(job, args, kwargs, rounds=1)


@pytest.fixture
def figures(request, benchmark):
    """Put figures into the saved results, and into the summary."""

    def keep(**values):
        benchmark.extra_info.update(values)
        shown = (f"{k} {v:.4g}" if isinstance(v, float) else f"{k} {v}" for k, v in values.items())
        LINES.append(f"{request.node.name}: {', '.join(shown)}")

    return keep


def pytest_terminal_summary(terminalreporter):
    terminalreporter.section("figures")
    for line in LINES:
        terminalreporter.line(line)

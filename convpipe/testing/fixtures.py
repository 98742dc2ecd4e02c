"""pytest fixtures for accuracy and latency jobs. `convpipe.testing` offers them."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

from convpipe import api
from convpipe.commands import pipelines
from convpipe.commands.start import PathLike

Job = Callable[..., Any]


@pytest.fixture
def convert_model(tmp_path_factory: pytest.TempPathFactory) -> Job:
    """`convert_model(model, to="openvino", **options)` gives the path of the verified result."""

    def convert(model: PathLike, to: str = "openvino", **options: Any) -> Path:
        folder = tmp_path_factory.mktemp("model")
        published = api.convert(model, to, output=folder, **options)["published"]
        return folder / str(published[0]["path"])

    return convert


@pytest.fixture
def accuracy(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Job:
    """`accuracy(*models, data=..., **options)` runs `evaluate`, and gives a row for each model."""
    return _job("evaluate", "accuracy", request, tmp_path_factory)


@pytest.fixture
def latency(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Job:
    """`latency(*models, **options)` runs `bench`, and gives a row for each model and setting."""
    return _job("bench", "latency", request, tmp_path_factory)


def _job(
    name: str, key: str, request: pytest.FixtureRequest, folders: pytest.TempPathFactory
) -> Job:
    def run(*models: PathLike, **options: Any) -> Any:
        from convpipe.registry.plugins import Registry

        known = set(Registry().stage(name).arguments) - {"data", "example"}
        own = {option: options.pop(option) for option in known & options.keys()}
        record = api.run(pipelines.job(name, models, options, own), output=folders.mktemp(name))
        rows = next(stage for stage in record["stages"] if stage["id"] == name)["result"][key]
        if "benchmark" in request.fixturenames:
            request.getfixturevalue("benchmark").extra_info.setdefault(key, []).extend(rows)
        return rows

    return run

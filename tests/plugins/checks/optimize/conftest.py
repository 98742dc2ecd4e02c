import pytest

from convpipe_checks.bench import model_process, timed_blocks
from convpipe_checks.bench.statistics import Timings


@pytest.fixture
def planted_times(monkeypatch):
    """Each model takes as long as its file says. The setting `half` halves that for floats."""

    def seconds(model):
        is_halved = model.settings.get("half") and model.precision != "int8"
        return (float(model.file.read_text().split()[0]) or 1) / (2 if is_halved else 1)

    def measure(ctx, entrants, *_):
        facts = dict.fromkeys(["first_call_ms", "load_seconds", "peak_memory_bytes"], 1)
        times = {name: seconds(model) for name, (model, _) in entrants.items()}
        return {n: Timings(facts, [t] * 5, [t] * 5, [1 / t] * 5) for n, t in times.items()}

    class Planted(model_process.TimedModel):
        def __init__(self, ctx, model, *others):
            super().__init__(ctx, model, *others)
            self.block = lambda _: ([seconds(model)], 1 / seconds(model))

    monkeypatch.setattr(timed_blocks, "measure", measure)
    monkeypatch.setattr(model_process, "TimedModel", Planted)

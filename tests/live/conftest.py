import pytest

from convpipe.live import conversion


@pytest.fixture
def runs(monkeypatch):
    """The record of each pipeline that ran."""
    records, start = [], conversion.start

    def recording(*args, **kwargs):
        records.append(start(*args, **kwargs))
        return records[-1]

    monkeypatch.setattr(conversion, "start", recording)
    return records

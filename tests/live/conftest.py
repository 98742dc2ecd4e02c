import pytest

from convpipe import api


@pytest.fixture
def runs(monkeypatch):
    """The record of each pipeline that ran."""
    records, start = [], api.start

    def recording(*args, **kwargs):
        records.append(start(*args, **kwargs))
        return records[-1]

    monkeypatch.setattr(api, "start", recording)
    return records

"""The long form of the tests that kill a run."""

import pytest

from killing import survive_kills


@pytest.mark.parametrize("victim", ["main", "worker"])
def test_100_kills_lose_nothing(victim, once):
    once(survive_kills, 100, victim, seed=1)

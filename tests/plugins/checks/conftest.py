import pytest

from commands import TOY
from convpipe.testing import Workbench


@pytest.fixture
def plugin():
    return TOY.with_name("numpy_plugin.py")


@pytest.fixture
def bench(tmp_path, plugin):
    return Workbench(tmp_path / "bench", plugins=[plugin])

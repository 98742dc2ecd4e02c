import os
import shutil

import pytest

from chromium import Chromium


@pytest.fixture(scope="module")
def browser(tmp_path_factory):
    if not (program := shutil.which("chromium")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("chromium is not on the PATH")
    with Chromium(program, tmp_path_factory.mktemp("profile")) as running:
        yield running

from pathlib import Path

import pytest

from commands import write
from convpipe import InputError
from convpipe.testing import Workbench

GOOD = """
import os
from convpipe import *

@stage("acme.make")
def make(ctx: Context, size: int = 1) -> Files:
    return Files(ctx.out)

@hookimpl
def convpipe_stages():
    return [make]
"""


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("ctx: Context, ", "", "first argument must be the context, as in 'ctx: Context'"),
        ("@stage", "@flow", "as in 'ctx: FlowContext'"),
        ("def make", "async def make", "not an async one"),
        ('make")', 'make", imports=[os])', "imports takes the names of modules"),
        ("import os", "def convpipe_backend(): ...", "Did you mean 'convpipe_backends'"),
    ],
)
def test_a_wrong_declaration_is_found_before_anything_runs(old, new, said):
    with pytest.raises(InputError, match=said):
        Workbench(Path("bench"), plugins=[write("acme.py", GOOD.replace(old, new))])


@pytest.mark.parametrize(
    ("old", "new"), [("ctx: Context", "ctx"), ("import os", "import convpipe_checks")]
)
def test_a_bare_context_and_an_imported_package_are_no_faults(old, new):
    bench = Workbench(Path("bench"), plugins=[write("acme.py", GOOD.replace(old, new))])
    assert bench.run("acme.make").path.is_dir()

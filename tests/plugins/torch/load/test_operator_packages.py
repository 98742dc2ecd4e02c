import importlib
import sys

import pytest
import torch

from convpipe import InputError
from convpipe_torch.load import archive_check, operator_packages

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore")]

PACKAGE = """
import torch

library = torch.library.Library("toy_operators", "DEF")
for name in ("twice", "write_file"):
    library.define(f"{name}(Tensor x) -> Tensor")
    library.impl(name, lambda x: 2 * x, "CPU")
"""


def forget_the_package():
    if package := sys.modules.pop("toy_operators", None):
        package.library._destroy()


@pytest.fixture
def file(tmp_path, monkeypatch):
    """TorchScript with the operators of a package that is installed, but not imported."""
    (tmp_path / "toy_operators.py").write_text(PACKAGE)
    monkeypatch.syspath_prepend(tmp_path)
    importlib.import_module("toy_operators")
    own = torch.ops.toy_operators
    torch.jit.trace(lambda x: own.write_file(own.twice(x)), torch.ones(1)).save(f"{tmp_path}/m.pt")
    forget_the_package()
    yield tmp_path / "m.pt"
    forget_the_package()


def test_the_package_that_owns_an_operator_is_imported(file):
    operator_packages.import_for(file, "m.pt", trusted=True)
    assert torch.jit.load(file)(torch.ones(1)) == 4
    assert operator_packages.imported_for(file) == ("toy_operators",)


def test_a_file_cannot_have_just_any_package_imported(file):
    with pytest.raises(InputError, match=r"toy_operators::twice.* --trust-code"):
        operator_packages.import_for(file, "m.pt", trusted=False)
    assert "toy_operators" not in sys.modules


def test_a_missing_package_is_named(file):
    file.with_name("toy_operators.py").unlink()
    with pytest.raises(InputError, match=r"from the package toy_operators\. It cannot be imported"):
        operator_packages.import_for(file, "m.pt", trusted=True)


def test_an_operator_that_writes_files_needs_trust(file):
    with pytest.raises(InputError, match="a call of write_file"):
        archive_check.refuse_code(file, "script")


@pytest.mark.parametrize("module", ["torchvision.ops.misc", "ops.basic"])
def test_a_class_from_a_module_named_ops_is_no_operator(tmp_path, module):
    block = type("Block", (torch.nn.Sequential,), {"__module__": module})
    model, x = torch.nn.Sequential(block(torch.nn.Linear(1, 1))), torch.ones(1)
    torch.jit.trace(model, x).save(tmp_path / "m.pt")
    torch.export.save(torch.export.export(model, (x,)), tmp_path / "m.pt2")
    for name in ("m.pt", "m.pt2"):
        operator_packages.import_for(tmp_path / name, name, trusted=False)
        assert operator_packages.imported_for(tmp_path / name) == ()


def test_an_exported_program_names_its_packages_too(file):
    importlib.import_module("toy_operators")
    model, program = torch.nn.Module(), file.with_suffix(".pt2")
    model.forward = lambda x: torch.ops.toy_operators.twice(x)
    torch.library.register_fake(
        "toy_operators::twice", torch.empty_like, lib=sys.modules["toy_operators"].library
    )
    torch.export.save(torch.export.export(model, (torch.ones(1),)), program)
    assert operator_packages.imported_for(program) == ("toy_operators",)

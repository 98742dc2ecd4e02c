import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from installing import environment

pytestmark = pytest.mark.slow


@pytest.fixture
def checkout(root):
    ignored = shutil.ignore_patterns(".*", "runs", "__pycache__")
    return shutil.copytree(root, Path("checkout").absolute(), ignore=ignored)


def wheel(checkout):
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=checkout, check=True
    )
    built = next(checkout.glob("dist/*.whl"))
    names = zipfile.ZipFile(built).namelist()
    assert all(name.startswith("convpipe") for name in names) and "convpipe/py.typed" in names
    return built


def git_url(checkout):
    git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    for command in (["init", "-q"], ["add", "."], ["commit", "-qm", "All"]):
        subprocess.run([*git, *command], check=True)
    return f"git+{checkout.as_uri()}"


@pytest.mark.parametrize("package", [wheel, git_url])
def test_it_runs_outside_the_checkout(package, checkout, root):
    programs = environment(package(checkout))
    shutil.rmtree(checkout)
    demo = shutil.copytree(root / "pipelines/demo", "demo")
    subprocess.run([programs / "convpipe", "run", f"{demo}/digits.yaml", "-o", "out"], check=True)
    assert Path("out/model.xml").is_file()
    where = subprocess.check_output(
        [programs / "python", "-c", "import convpipe; print(convpipe.__file__)"]
    )
    assert Path(where.decode().strip()).is_relative_to(programs.parent)

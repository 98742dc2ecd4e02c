"""optimum pins an older Transformers, so each of its exporters gets a venv of its own."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

HERE = Path(__file__).parent
VENVS = Path(os.environ.get("CONVPIPE_PEER_VENVS", HERE.parents[1] / "runs")).absolute()


def optimum_cli(package):
    """The command, in a venv that is layered over this one."""
    pins, venv = HERE / f"{package}.txt", VENVS / package
    if not (done := venv / pins.name).is_file() or done.read_bytes() != pins.read_bytes():
        subprocess.run([sys.executable, "-m", "venv", venv], check=True)
        own = next(venv.glob("lib/python*/site-packages"))
        (own / "project.pth").write_text(sysconfig.get_path("purelib"))
        subprocess.run([venv / "bin/pip", "install", "-q", "--no-deps", "-r", pins], check=True)
        done.write_bytes(pins.read_bytes())
    return venv / "bin/optimum-cli"

"""Throwaway environments that borrow the libraries of this one, but not its convpipe."""

import subprocess
import sysconfig
import venv
from pathlib import Path


def environment(*requirements):
    """Install into a new environment, and return its `bin` folder."""
    folder = Path("env").absolute()
    venv.create(folder, symlinks=True)
    ours = Path(sysconfig.get_path("purelib"))
    borrowed = Path("borrowed").absolute()
    borrowed.mkdir()
    for entry in ours.iterdir():
        if "convpipe" not in entry.name and entry.suffix != ".pth":
            (borrowed / entry.name).symlink_to(entry)
    (next(folder.glob("lib/*/site-packages")) / "borrowed.pth").write_text(str(borrowed))
    install(folder / "bin", *requirements)
    return folder / "bin"


def install(bin_folder, *requirements):
    pip = [
        bin_folder / "python",
        "-m",
        "pip",
        "install",
        "--quiet",
        "--no-deps",
        "--no-build-isolation",
    ]
    subprocess.run([*pip, *requirements], check=True)

"""Run a command as a reader would in a terminal, but without importing the frameworks anew."""

import io
import os
import re
import shlex
import subprocess
import sys
import sysconfig
import venv
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path
from unittest import mock

from convpipe import ConvpipeError
from convpipe.cli import app

_PROGRAMS = """
convpipe() { python -m convpipe "$@"; }
pip() { python -m pip "$@"; }
pytest() { python -m pytest "$@"; }
"""
_OFFLINE_PIP = {
    "PIP_NO_BUILD_ISOLATION": "0",  # pip reads this one backwards.
    "PIP_NO_INDEX": "1",
    "PIP_DISABLE_PIP_VERSION_CHECK": "1",
    "PIP_QUIET": "2",  # Its warnings are about the machine.
}
_RESTYLING = ("PYTEST_", "FORCE_COLOR", "PY_COLORS")
"""The variables with which a test job changes what programs print."""


class Terminal:
    """Runs commands in the working directory. `pip` installs into a throwaway `environment`."""

    def __init__(self, environment: Path) -> None:
        self.status = 0
        """The exit status of the last command."""
        self._environment = environment

    def run(self, command: str) -> str:
        """Gives stdout and stderr together."""
        if command.startswith("pip ") and not self._environment.exists():
            _borrow_libraries(self._environment)
        if command == "echo $?":
            self.status, printed = 0, f"{self.status}\n"
        elif self._environment.exists():
            self.status, printed = _in_bash(command, self._environment / "bin")
        elif re.fullmatch(r"convpipe [^|<>;&$]*", command):
            self.status, printed = _in_this_process(shlex.split(command.replace("\\\n", "")))
        else:
            self.status, printed = _in_bash(command, Path(sys.executable).parent)
        return printed


def _in_this_process(words: list[str]) -> tuple[int, str]:
    """Inside `convpipe.warm()`, such commands share their worker hosts."""
    printed = io.StringIO()
    with mock.patch("sys.argv", words), redirect_stdout(printed), redirect_stderr(printed):
        try:
            status = app(words[1:], prog_name="convpipe", standalone_mode=False)
        except ConvpipeError as error:
            print(error)
            status = error.exit_status
    return status or 0, printed.getvalue()


def _in_bash(command: str, programs: Path) -> tuple[int, str]:
    plain = {name: value for name, value in os.environ.items() if not name.startswith(_RESTYLING)}
    done = subprocess.run(
        ["bash", "-o", "pipefail", "-c", _PROGRAMS + command],
        env={**plain, **_OFFLINE_PIP, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    return done.returncode, done.stdout


def _borrow_libraries(environment: Path) -> None:
    """Make an environment that has all that this one has, and takes what is installed later."""
    venv.create(environment, symlinks=True)
    line = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})"
    (next(environment.glob("lib/*/site-packages")) / "borrowed.pth").write_text(line)

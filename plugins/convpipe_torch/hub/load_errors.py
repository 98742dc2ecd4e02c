"""Say in a line why Transformers could not load something, and which package would help."""

import importlib.util
import re
import traceback

_REQUIRED = re.compile(
    r"requires the (\S+) library|pip install ([\w-]+)|have (\w+) or \w+ installed"
    r"|Missing optional dependencies: (\w+)"
)
_MODULES = {"pytorch": "torch", "pillow": "PIL", "protobuf": "google.protobuf"}


def explained(error: BaseException) -> str:
    if "trust_remote_code" in str(error):
        return "it brings code of its own. If you trust its author, pass --trust-code."
    if packages := " ".join(missing_packages(error)):
        names = packages.replace(" ", " and ")
        return f"it needs {names}. Install that with `pip install {packages}`."
    if "torchvision::" in "".join(traceback.format_exception(error)):
        return (
            "the installed torchvision was built for another torch. Install the two together, "
            "from one index: `pip install --force-reinstall torch torchvision`."
        )
    return " ".join(str(error).split())[:400]


def missing_packages(error: BaseException | None) -> list[str]:
    """Transformers names them in its messages alone."""
    names = []
    while error:
        names += ["".join(groups).lower() for groups in _REQUIRED.findall(str(error))]
        if isinstance(error, ModuleNotFoundError) and error.name:
            names.append(error.name.partition(".")[0])
        error = error.__cause__
    return [name for name in dict.fromkeys(names) if not _is_installed(name)]


def _is_installed(package: str) -> bool:
    try:
        return bool(importlib.util.find_spec(_MODULES.get(package, package.replace("-", "_"))))
    except (ImportError, ValueError):
        return False

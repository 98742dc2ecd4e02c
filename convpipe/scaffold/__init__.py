"""Write a new plugin package from the templates in this folder."""

import re
from pathlib import Path
from string import Template

from convpipe.errors import InputError
from convpipe.registry.plugins import Registry

_FILES = {
    "pyproject.toml": "pyproject.toml",
    "README.md": "README.md",
    "plugin.py": "${package}/__init__.py",
    "test_plugin.py": "tests/test_${name}.py",
    "example.yaml": "example.yaml",
}


def write_plugin(folder: Path) -> dict[str, str]:
    """Returns the names that it chose."""
    given = folder.name or folder.absolute().name
    name = re.sub(r"^convpipe[-_.]", "", given.lower())
    if not re.fullmatch(r"[a-z][a-z0-9]*([-_.][a-z0-9]+)*", name):
        raise InputError(
            f"'{given}' cannot name a plugin. Use ASCII letters, digits and dashes, "
            "starting with a letter."
        )
    name = re.sub(r"[-.]", "_", name)
    registry = Registry()
    if name in {plugin.name for plugin in registry.plugins}:
        raise InputError(f"A plugin called '{name}' is installed already. Choose another name.")
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} exists already. Choose another name, or move it away.")
    names = {
        "name": name,
        "package": f"convpipe_{name}",
        "project": f"convpipe-{name.replace('_', '-')}",
    }
    try:
        for template, target in _FILES.items():
            text = Path(__file__).with_name(f"{template}.template").read_text(encoding="utf-8")
            file = folder / Template(target).substitute(names)
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(Template(text).substitute(names), encoding="utf-8")
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.") from error
    return names

"""Rules of the layout that import-linter cannot state."""

import ast
from pathlib import Path

import grimp
import networkx as nx
import pytest

ROOT = Path(__file__).parents[1]
PACKAGES = [ROOT / "convpipe", *sorted(ROOT.glob("plugins/convpipe_*"))]


def modules(folder):
    return sorted(folder.rglob("*.py"))


@pytest.mark.parametrize("package", [package.name for package in PACKAGES])
def test_no_import_leads_in_a_circle(package):
    imports = grimp.build_graph(package, cache_dir=None)
    graph = nx.DiGraph(
        (module, imported)
        for module in imports.modules
        for imported in imports.find_modules_directly_imported_by(module)
    )
    assert [group for group in nx.strongly_connected_components(graph) if len(group) > 1] == []


def test_no_folder_has_more_than_16_modules():
    folders = {module.parent for package in PACKAGES for module in modules(package)}
    assert [folder for folder in folders if len(list(folder.glob("*.py"))) > 16] == []


def test_no_flow_or_plugin_uses_a_private_name_of_the_core():
    def attributes(folders):
        for module in (module for folder in folders for module in modules(folder)):
            for node in ast.walk(ast.parse(module.read_text(encoding="utf-8"))):
                if isinstance(node, ast.Attribute) and not node.attr.startswith("__"):
                    yield module, ast.unparse(node.value), node.attr

    core = attributes([ROOT / "convpipe"])
    private = {name for _, owner, name in core if owner == "self" and name.startswith("_")}
    users = attributes([ROOT / "convpipe/flows", *PACKAGES[1:]])
    assert [use for use in users if use[1] != "self" and use[2] in private] == []


def test_nothing_imports_a_module_that_windows_lacks_without_asking_for_the_platform():
    def imported(node):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
        elif not (isinstance(node, ast.If) and "sys.platform" in ast.unparse(node.test)):
            yield from (name for child in ast.iter_child_nodes(node) for name in imported(child))

    lacking = {"fcntl", "grp", "posix", "pty", "pwd", "readline", "resource", "termios", "tty"}
    files = (module for package in PACKAGES for module in modules(package))
    assert [f for f in files if lacking.intersection(imported(ast.parse(f.read_bytes())))] == []

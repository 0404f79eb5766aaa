"""The packages import one way, in the order that docs/design.md gives."""

import ast
import graphlib
from pathlib import Path

import cudadbg

PACKAGE = Path(cudadbg.__file__).parent
LOWEST_FIRST = [
    *("_errors", "_card", "_options", "_artifacts", "_report", "_ptx", "_analysis", "_probe", "_process", "_build"),
    *("_target", "_symbols", "_cpu", "_gpu", "_state", "_proof", "_causes", "_session", "_views", "_frontend"),
]


def imported(path):
    """At the top of the file, and inside its functions."""
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (each.name for each in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module
            yield from (f"{node.module}.{each.name}" for each in node.names)


def modules():
    paths = {".".join(path.relative_to(PACKAGE.parent).with_suffix("").parts): path for path in PACKAGE.rglob("*.py")}
    return {name: set(imported(path)) & paths.keys() for name, path in paths.items() if "__" not in name}


def test_no_package_imports_a_higher_one():
    def height(module):
        return LOWEST_FIRST.index(module.split(".")[1])

    assert [(name, each) for name, uses in modules().items() for each in uses if height(each) > height(name)] == []


def test_no_modules_import_each_other():
    assert set(graphlib.TopologicalSorter(modules()).static_order()) == modules().keys()

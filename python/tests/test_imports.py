"""Imports inside `lance_nd` point one way, also those in functions and under `TYPE_CHECKING`."""

import ast
from collections import defaultdict
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "lance_nd"

# Each imports only from the lines above its own.
ORDER = [
    ["_types", "_terminal", "_html", "_deferred"],
    ["_lance_nd", "_location"],
    ["_convert"],
    ["_query", "_summary", "_xarray"],
    ["_table"],
    ["_sql", "_write"],
    ["_ingest"],
    ["_cli"],
    ["__init__", "__main__"],
]
RANK = {name: rank for rank, names in enumerate(ORDER) for name in names}
# The stubs of the native module are spread over several files.
STUBS = {"_native_nd": "_lance_nd", "_native_sql": "_lance_nd"}


def sources():
    """The text of each module, by a path such as `_write/writer` or `_write/__init__`."""
    files = [*PACKAGE.rglob("*.py"), *PACKAGE.rglob("*.pyi")]
    return {f.relative_to(PACKAGE).with_suffix("").as_posix(): f.read_text("utf-8") for f in files}


def imported_names(module, text):
    """The absolute name of everything that a module imports, split at the dots."""
    for node in ast.walk(ast.parse(text)):
        if isinstance(node, ast.Import):
            yield from (alias.name.split(".") for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            base = [PACKAGE.name, *module.split("/")][: -node.level] if node.level else []
            base += node.module.split(".") if node.module else []
            yield from ([*base, alias.name] for alias in node.names)


def imports(modules):
    """Each pair of a module and one of ours that it imports."""
    for module, text in modules.items():
        for package, *path in imported_names(module, text):
            if package != PACKAGE.name:
                continue
            prefixes = [path[:length] for length in range(len(path), -1, -1)]
            files = ["/".join(file) for p in prefixes for file in (p, [*p, "__init__"])]
            target = next(file for file in files if file in modules)
            yield STUBS.get(module, module), STUBS.get(target, target)


def top(module):
    return STUBS.get(module, module).partition("/")[0]


def against_the_order(modules):
    return {
        f"{module} imports {target}"
        for module, target in imports(modules)
        if top(module) != top(target) and RANK[top(module)] <= RANK[top(target)]
    }


def cycles(modules):
    """A cycle from each folder that has one. A folder inside it counts as one module."""
    graphs = defaultdict(lambda: defaultdict(set))
    for module, target in imports(modules):
        ours, theirs = module.split("/"), target.split("/")
        for depth, (one, other) in enumerate(zip(ours, theirs, strict=False)):
            if one != other:
                graphs["/".join(ours[:depth])][one].add(other)
                break
    found = {}
    for folder, graph in graphs.items():
        try:
            TopologicalSorter(graph).prepare()
        except CycleError as error:
            found[folder] = " imports ".join(reversed(error.args[1]))
    return found


def test_every_module_and_folder_has_a_place_in_the_order():
    assert set(map(top, sources())) == set(RANK)


def test_imports_follow_the_order():
    assert against_the_order(sources()) == set()


def test_no_folder_has_a_cycle():
    assert cycles(sources()) == {}


def with_line(module, line):
    modules = sources()
    modules[module] += f"\n{line}\n"
    return modules


@pytest.mark.parametrize(
    ("line", "target"),
    [
        ("from .._table import Table", "_table"),
        ("from .. import _table", "_table"),
        ("from .. import Table", "__init__"),
        ("from .._xarray import export", "_xarray/export"),
        ("import lance_nd", "__init__"),
        ("import lance_nd._write.writer", "_write/writer"),
        ("def late():\n    from lance_nd._cli import main", "_cli/__init__"),
        ("if TYPE_CHECKING:\n    from .._table import Table", "_table"),
    ],
)
def test_an_import_against_the_order_is_found(line, target):
    assert f"_query/points imports {target}" in against_the_order(with_line("_query/points", line))


@pytest.mark.parametrize(
    ("module", "line", "folder"),
    [
        ("_ingest/pools", "from .host import Host", "_ingest"),
        ("_cli/options", "from . import main", "_cli"),
        ("_convert/tagged_json", "from .lossless import attrs", "_convert"),
        ("_convert/lossless/attrs", "from . import dataset", "_convert/lossless"),
    ],
)
def test_a_cycle_is_found(module, line, folder):
    assert folder in cycles(with_line(module, line))

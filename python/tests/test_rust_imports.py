"""Rust imports point one way: between the layers, and between the folders and files inside them."""

import graphlib
import itertools
from collections import defaultdict
from pathlib import Path

import pytest

from rust_source import Module

ROOT = Path(__file__).parents[2]
CRATE = Module(ROOT / "src" / "lib.rs")

# Each may import those before it.
ORDER = {
    (): "error machine nd netcdf table ingest sql cluster shell internal",
    ("table",): """session runtime schema store snapshot handle reader predicate scan commit write
        ops""",
    ("sql",): """help stored_types corrections scalar interp physical_plan providers rules planner
        write functions statements codec spilling install engine choice""",
}
ITSELF = "mod.rs"


def imports_inside(folder):
    """For each member of a folder, the others that it imports, with an example."""
    depth, found = len(folder.path), defaultdict(dict)
    for module in folder.walk():
        for path in [] if module.is_test else module.paths():
            target, _ = module.resolve(path) or (module, None)
            if target.path[:depth] == folder.path:
                user, used = ((*it.path, ITSELF)[depth] for it in (module, target))
                if user != used:
                    found[user][used] = f"{module.file.relative_to(ROOT)}: {'::'.join(path)}"
    return found


def name(folder):
    return "/".join(("src", *folder.path))


def test_every_file_is_understood():
    modules = list(CRATE.walk())
    assert [module.file for module in modules if module.tree.has_error] == []
    files = set(ROOT.glob("src/**/*.rs")) - set(ROOT.glob("src/bin/*"))
    assert {module.file for module in modules} == files


@pytest.mark.parametrize("folder", [it for it in CRATE.walk() if it.path in ORDER], ids=name)
def test_imports_follow_the_order(folder):
    order = ORDER[folder.path].split()
    assert set(order) == {key for key, child in folder.children.items() if not child.is_test}
    rank = [*order, ITSELF].index
    imports = imports_inside(folder)
    assert imports[order[-1]]
    against = [
        example
        for user, targets in imports.items()
        for used, example in targets.items()
        if rank(used) > rank(user)
    ]
    assert against == []


@pytest.mark.parametrize("folder", [it for it in CRATE.walk() if it.children], ids=name)
def test_the_members_of_a_folder_form_no_circle(folder):
    imports = imports_inside(folder)
    try:
        graphlib.TopologicalSorter(imports).prepare()
    except graphlib.CycleError as error:
        circle = error.args[1]
        pytest.fail("\n".join(imports[b][a] for a, b in itertools.pairwise(circle)))


def test_the_table_layer_names_no_sql_function():
    for module in CRATE.children["table"].walk():
        assert module.is_test or '"nd_' not in module.file.read_text(), module.file

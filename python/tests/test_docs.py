"""The Python examples of the manual run.

A page's blocks run in order in one namespace. A block fenced as `python no-run` is left out.
"""

import re

import pytest

from manual import PAGES, README, ROOT, enter

BLOCK = re.compile(r"^```python\n(.*?)^```$", re.DOTALL | re.MULTILINE)


# The recipes need files, which `test_recipes.py` gives them.
WITH_EXAMPLES = [it for it in PAGES if BLOCK.search(it.read_text()) and it.name != "recipes.md"]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    enter(page, tmp_path, monkeypatch)
    text = page.read_text()
    namespace = {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        # The padding makes tracebacks point into the page.
        padding = "\n" * text.count("\n", 0, block.start(1))
        exec(compile(padding + block[1], str(page), "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!https?:|#)([\w./-]+\.\w+)(?:#[\w-]+)?\)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_headings(page):
    def anchors(name):
        text = (page.parent / name if name else page).read_text()
        headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
        return [re.sub(r"[^\w -]", "", it).replace(" ", "-") for it in headings]

    links = re.findall(r"\]\(([\w./-]*)#([\w-]+)\)", page.read_text())
    assert [(name, anchor) for name, anchor in links if anchor not in anchors(name)] == []


def test_the_readme_lists_every_page():
    readme = README.read_text()
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in readme] == []


def test_rust_examples_are_taken_from_code_that_runs():
    files = [*ROOT.glob("examples/*.rs"), *ROOT.glob("tests/**/*.rs")]
    code = " ".join(" ".join(file.read_text() for file in files).split())
    blocks = re.findall(r"```rust\n(.*?)```", (ROOT / "docs/rust.md").read_text(), re.DOTALL)
    assert blocks
    for passage in "\n".join(blocks).split("\n\n"):
        assert " ".join(passage.split()) in code


def test_the_architecture_page_names_files_that_exist():
    folders = [
        "src",
        "python/src",
        "python/lance_nd",
        "python/tests",
        "tests",
        "sql-tests",
        "scripts",
    ]
    found = [f"/{path.relative_to(ROOT)}" for it in folders for path in (ROOT / it).rglob("*")]
    page = (ROOT / "docs/architecture.md").read_text()
    names = re.findall(r"`([\w/-]+\.(?:rs|pyi?|slt|sh)|src/\w+/[\w/]+(?=/`))", page)
    assert len(names) > 50
    assert [name for name in names if not any(it.endswith(f"/{name}") for it in found)] == []

"""The SQL examples of the manual run.

A page's `sql` blocks run in order in one session, after the `python` blocks above the first of
them. A block fenced as `sql no-run` is left out.
"""

import pytest

import lance_nd
from manual import PAGES, ROOT, blocks, enter


@pytest.mark.parametrize(
    "page", [page for page in PAGES if blocks(page.read_text(), "sql")], ids=lambda page: page.name
)
def test_examples_run(page, tmp_path, monkeypatch):
    enter(page, tmp_path, monkeypatch)
    text = page.read_text()
    exec("\n".join(blocks(text.partition("```sql\n")[0], "python")), {"__name__": "__main__"})
    script = "\n;\n".join([*blocks(text, "sql"), "SELECT 'end'"])
    assert lance_nd.sql(script).to_arrow()[0].to_pylist() == ["end"]


def test_the_reference_has_an_example_of_every_function():
    listed = lance_nd._lance_nd.table_functions(True)
    routines = "SELECT routine_name FROM information_schema.routines WHERE routine_name ~ '^nd_'"
    names = {name for name, _ in listed} | set(lance_nd.sql(routines).to_pandas()["routine_name"])
    examples = "".join(blocks((ROOT / "docs/sql.md").read_text(), "sql"))
    assert len(names) >= 23
    assert [name for name in names if f"{name}(" not in examples] == []


def test_the_embedding_page_quotes_the_example():
    source = " ".join((ROOT / "examples/join.rs").read_text().split())
    quoted = blocks((ROOT / "docs/embedding.md").read_text(), "rust")
    assert quoted
    assert [block for block in quoted if " ".join(block.split()) not in source] == []

"""Formatting text for a notebook."""

from collections.abc import Iterable, Sequence
from html import escape


def html_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table that scrolls if it is large."""

    def row(tag: str, cells: Sequence[str]) -> str:
        cell = f'<{tag} style="text-align:left">{{}}</{tag}>'
        return f"<tr>{''.join(cell.format(escape(text)) for text in cells)}</tr>"

    return (
        '<div style="max-height:24em;overflow:auto"><table>'
        f"<thead>{row('th', header)}</thead>"
        f"<tbody>{''.join(row('td', cells) for cells in rows)}</tbody>"
        "</table></div>"
    )

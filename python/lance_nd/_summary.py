"""What a table shows of itself in a terminal and in a notebook."""

from collections.abc import Sequence
from html import escape

from ._html import html_table
from ._lance_nd import NativeTable
from ._terminal import aligned, byte_size, printable

HEADER = ("variable", "type", "dimensions")
MAX_VARIABLES = 100


def text(table: NativeTable) -> str:
    variables = _variables(table)
    shown = variables[:MAX_VARIABLES]
    lines = _lines(table, len(variables), [HEADER, *shown])
    if len(shown) < len(variables):
        lines.append(f"  and {len(variables) - len(shown)} more: see variables()")
    return "\n".join(lines)


def with_sizes(table: NativeTable) -> str:
    """All variables, what each takes on disk, and what may mislead. It opens every data file."""
    variables, sizes = _variables(table), table.variable_bytes()
    rows = [(*row, byte_size(sizes[row[0]])) for row in variables]
    rest = byte_size(max(0, table.bytes_on_disk - sum(sizes.values())))
    lines = _lines(table, len(variables), [(*HEADER, "bytes"), *rows])
    lines.append(f"  and {rest} of global attributes, keys, records and footers")
    return "\n".join(lines + [f"note: {printable(line)}" for line in table.cautions()])


def _lines(table: NativeTable, variables: int, rows: Sequence[Sequence[str]]) -> list[str]:
    head = [f"<lance_nd.Table {printable(table.display_uri)}>", _facts(table, variables)]
    return head + [f"  {line}" for line in aligned(rows)]


def html(table: NativeTable) -> str:
    variables = _variables(table)
    return (
        f"<div><p><b>lance_nd.Table</b> <code>{escape(table.display_uri)}</code><br>"
        f"{_facts(table, len(variables))}</p>"
        f"{html_table(HEADER, variables)}</div>"
    )


def _facts(table: NativeTable, variables: int) -> str:
    def count(number: int, noun: str) -> str:
        return f"{number:,} {noun}{'' if number == 1 else 's'}"

    return (
        f"version {table.version}, {count(table.count_rows(), 'dataset')}, "
        f"{count(variables, 'variable')}, "
        f"{byte_size(table.bytes_on_disk)} in {count(table.num_fragments, 'fragment')}, "
        f"{'with' if table.has_stats else 'no'} stats"
    )


def _variables(table: NativeTable) -> list[tuple[str, str, str]]:
    return [
        (name, _type_name(value_type), " or ".join(f"({', '.join(dims)})" for dims in lists))
        for name, value_type, lists in table.describe()
    ]


def _type_name(arrow_name: str) -> str:
    base, bracket, parameters = arrow_name.partition("(")
    return ("text" if "Utf8" in base else base.lower()) + bracket + parameters

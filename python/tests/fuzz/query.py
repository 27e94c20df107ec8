"""A random query, and the pieces of SQL that both kinds have."""

import operator
from dataclasses import dataclass

import pyarrow as pa

# Stands for the view or the flat rows.
TABLE = "{T}"
COMPARISONS = {
    "=": operator.eq,
    "<>": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}


@dataclass(frozen=True)
class Query:
    sql: str
    # The same question, asked of `flat_rows`.
    flat_sql: str
    flat_rows: pa.Table
    ordered: bool = False
    # Why DuckDB means something else by it, as members of `dialect.Difference`.
    differences: frozenset = frozenset()


def quoted(text):
    return "'" + text.replace("'", "''") + "'"

"""The points view of a table."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Literal

from .._deferred import pa
from .._lance_nd import NativeQuery, NativeTable, NativeView, run_sql
from .datafusion import table_provider


class Points:
    """One row per array element of a table, as `Table.points` returns it.

    Query it with `lance_nd.sql(query, tables={"obs": points})`, or register it in a
    `datafusion.SessionContext`. Polars and DuckDB read all its rows as an Arrow stream.

    That stream and a pickle stay at the version of the `Table`; in SQL the view follows the latest,
    as the table does. A pickle holds the storage options.
    """

    __module__ = "lance_nd"

    def __init__(
        self,
        table: NativeTable,
        anchor: str | None = None,
        *,
        misfit: Literal["error", "null"] = "error",
        attrs: Sequence[str] = (),
    ) -> None:
        names = [attrs] if isinstance(attrs, str) else list(attrs)
        self._native = NativeView.points(table, anchor, misfit, names)
        self._arguments = table.pinned(), anchor, misfit, names
        self._label = f"{table.display_uri!r}, anchor={anchor!r}"

    @property
    def schema(self) -> pa.Schema:
        """The columns of the view."""
        return pa.schema(self._native)

    def _all_rows(self) -> NativeQuery:
        view = NativeView.points(*self._arguments)
        return run_sql("SELECT * FROM points", {"points": view}, {}, {}, None, [], [])

    def __arrow_c_schema__(self) -> object:
        return self._all_rows().__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._all_rows().stream()

    def __reduce__(self) -> tuple[Callable[..., Points], tuple[object, ...]]:
        table, anchor, misfit, attrs = self._arguments
        return partial(Points, misfit=misfit, attrs=attrs), (table, anchor)

    def __copy__(self) -> Points:
        return self

    def __datafusion_table_provider__(self, session: object) -> object:
        return table_provider(self._native, session)

    def __repr__(self) -> str:
        return f"<lance_nd.Points of {self._label}>"

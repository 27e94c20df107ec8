"""The points view of a table."""

from collections.abc import Sequence
from typing import Literal

import pyarrow as pa

from .._lance_nd import NativeTable, NativeView
from .datafusion import table_provider


class Points:
    """One row per array element of a table, as `Table.points` returns it.

    Query it with `lance_nd.sql(query, tables={"obs": points})`, or register it in a
    `datafusion.SessionContext`.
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
        self._label = f"{table.display_uri!r}, anchor={anchor!r}"

    @property
    def schema(self) -> pa.Schema:
        """The columns of the view."""
        return pa.schema(self._native)

    def __datafusion_table_provider__(self, session: object) -> object:
        return table_provider(self._native, session)

    def __repr__(self) -> str:
        return f"<lance_nd.Points of {self._label}>"

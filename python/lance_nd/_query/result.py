"""The result of `lance_nd.sql`."""

from collections.abc import Sequence

import pandas as pd
import pyarrow as pa
import xarray as xr

from .._lance_nd import NativeQuery, NdRecordBatch


class SqlResult:
    """A planned query, which runs each time that one of its methods asks for the rows.

    A statement that changes a table has run already, and does not run again. Any library that
    takes an Arrow stream, such as `polars.DataFrame`, can read the result batch by batch.
    """

    __module__ = "lance_nd"

    def __init__(self, native: NativeQuery) -> None:
        self._native = native

    @property
    def schema(self) -> pa.Schema:
        """The columns of the result."""
        return pa.schema(self._native)

    def to_arrow(self) -> pa.Table:
        """All rows as a `pyarrow.Table`."""
        return pa.RecordBatchReader._import_from_c_capsule(self._native.collect()).read_all()

    def to_pandas(self) -> pd.DataFrame:
        """All rows as a `pandas.DataFrame`."""
        frame: pd.DataFrame = self.to_arrow().to_pandas()
        return frame

    def to_xarray(self, dims: str | Sequence[str] | None = None) -> xr.Dataset:
        """The rows as a grid, with NaN where a cell has no row.

        Args:
            dims: The columns that become the sorted coordinates. The others become variables.
                Without `dims`, all columns lie along one dimension, `row`.

        Raises:
            ValueError: A column holds nested values, a name in `dims` is no column or has a NULL,
                or two rows fall into one cell.
        """
        names = [dims] if isinstance(dims, str) else list(dims or ())
        _check_grid_columns(self.schema, names)
        frame = self.to_arrow().to_pandas(date_as_object=False)
        for name, dtype in frame.dtypes.items():
            if isinstance(dtype, pd.DatetimeTZDtype):
                frame[name] = frame[name].dt.tz_convert(None)
            elif pd.api.types.is_extension_array_dtype(dtype):
                frame[name] = frame[name].astype(object)
        if not names:
            return xr.Dataset({name: ("row", column.to_numpy()) for name, column in frame.items()})
        for name in names:
            if frame[name].isna().any():
                raise ValueError(f"the column {name!r} has NULLs, so it cannot be a dimension")
        if frame.duplicated(names).any():
            raise ValueError(
                f"several rows have the same {', '.join(names)}; "
                "add a dimension, or GROUP BY these columns"
            )
        return xr.Dataset.from_dataframe(frame.set_index(names).sort_index())

    def datasets(self) -> list[NdRecordBatch]:
        """One dataset per row. The columns must be nd values and `__global_attrs__`."""
        return self._native.datasets()

    def __arrow_c_schema__(self) -> object:
        return self._native.__arrow_c_schema__()

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        return self._native.stream()

    def __repr__(self) -> str:
        return f"<lance_nd.SqlResult with columns {', '.join(self.schema.names)}>"


def _check_grid_columns(schema: pa.Schema, dims: Sequence[str]) -> None:
    columns = schema.names
    for names in (columns, dims):
        if twice := sorted({name for name in names if names.count(name) > 1}):
            raise ValueError(f"the name {twice[0]!r} occurs twice; rename a column with AS")
    for name in dims:
        if name not in columns:
            raise ValueError(f"{name!r} is not among the columns {columns}")
    for field in schema:
        if pa.types.is_nested(field.type):
            raise ValueError(
                f"the column {field.name!r} holds nested values; query nd_points for a grid, "
                "or call datasets() for whole datasets"
            )

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, TypeAlias, final

import pyarrow as pa
import xarray as xr
from numpy.typing import ArrayLike, NDArray

_Sizes: TypeAlias = Mapping[str, int] | Iterable[tuple[str, int]]
_Attrs: TypeAlias = Mapping[Any, Any] | None

@final
class NdArray:
    """One variable: flat Arrow values in C order, named dimensions and attributes."""

    __hash__: ClassVar[None]  # type: ignore[assignment]
    def __new__(cls, values: pa.Array, dims: _Sizes, attrs: _Attrs = None) -> NdArray:
        """Wrap flat Arrow values. `dims` gives the name and size of each axis."""
    @staticmethod
    def from_numpy(arr: ArrayLike, dims: Iterable[Hashable], attrs: _Attrs = None) -> NdArray:
        """Copy a NumPy array, given one name per axis. Masked elements and NaT become null."""
    @staticmethod
    def from_xarray(data_array: xr.DataArray) -> NdArray:
        """Copy a `DataArray`, without its coordinates."""
    @property
    def dims(self) -> tuple[str, ...]:
        """The names of the dimensions."""
    @property
    def shape(self) -> tuple[int, ...]:
        """The sizes of the dimensions."""
    @property
    def sizes(self) -> dict[str, int]:
        """The size of each dimension, by name."""
    @property
    def ndim(self) -> int:
        """The number of dimensions."""
    @property
    def dtype(self) -> str:
        """The Arrow type of the values as pyarrow prints it, such as `"double"`."""
    @property
    def values(self) -> pa.Array:
        """The values, flat and in C order."""
    @property
    def attrs(self) -> dict[str, Any]:
        """A copy of the attributes. Assign to replace them."""
    @attrs.setter
    def attrs(self, attrs: _Attrs) -> None: ...
    def set_attr(self, name: str, value: object) -> None:
        """Add or replace one attribute."""
    def del_attr(self, name: str) -> None:
        """Remove one attribute. Raises KeyError if there is none."""
    def with_attrs(self, attrs: _Attrs) -> NdArray:
        """The same values with other attributes."""
    def reshape(self, dims: _Sizes) -> NdArray:
        """The same values and attributes under other dimensions."""
    def to_numpy(self) -> NDArray[Any]:
        """A copy of the values, as a masked array if some are missing."""
    def to_xarray(self, name: Hashable | None = None) -> xr.DataArray:
        """A copy of the variable, with NaN or NaT for missing values."""
    def __eq__(self, other: object, /) -> bool: ...
    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]: ...
    def _data_and_mask(self) -> tuple[NDArray[Any], NDArray[Any] | None]: ...
    @staticmethod
    def _view_numpy(arr: ArrayLike, dims: Iterable[Hashable], attrs: _Attrs = None) -> NdArray: ...

@final
class NdColumn:
    """One variable over many datasets: an Arrow column with an `NdArray` or a null in each row."""

    @staticmethod
    def from_arrays(items: Iterable[NdArray | None]) -> NdColumn:
        """Encode arrays of one type. None gives a null row."""
    @staticmethod
    def from_arrow(obj: object) -> NdColumn:
        """Read and check an Arrow array or chunked array in the nd-arrow layout."""
    def to_arrow(self) -> pa.StructArray:
        """The column as Arrow data."""
    @property
    def null_count(self) -> int:
        """The number of null rows."""
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> NdArray | None: ...
    def __iter__(self) -> Iterator[NdArray | None]: ...
    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]: ...
    def __arrow_c_schema__(self) -> object: ...

@final
class NdRecordBatch:
    """One dataset: an `NdArray` per variable, and global attributes. It can be pickled."""

    def __new__(
        cls, columns: dict[str, NdArray], attrs: _Attrs = None, target: _Sizes | None = None
    ) -> NdRecordBatch:
        """Group arrays whose dimensions have size 1 or the size in `target`."""
    @staticmethod
    def from_xarray(dataset: xr.Dataset | xr.DataArray) -> NdRecordBatch:
        """Copy a `Dataset`, or a `DataArray` with its coordinates."""
    @staticmethod
    def from_arrow(obj: object) -> list[NdRecordBatch]:
        """Decode each row of an Arrow batch, table or stream."""
    def keys(self) -> list[str]:
        """The names of the variables, coordinates included."""
    @property
    def attrs(self) -> dict[str, Any]:
        """A copy of the global attributes. Assign to replace them."""
    @attrs.setter
    def attrs(self, attrs: _Attrs) -> None: ...
    @property
    def target(self) -> dict[str, int]:
        """The size of each dimension of the grid that the variables share."""
    def to_xarray(self) -> xr.Dataset:
        """A copy of the dataset. One written with `casting="lossless"` has its original types."""
    def to_arrow(self) -> pa.RecordBatch:
        """The dataset as one row of Arrow data."""
    def __getitem__(self, name: str, /) -> NdArray: ...
    def __contains__(self, name: object, /) -> bool: ...
    def __len__(self) -> int: ...
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...
    def __arrow_c_schema__(self) -> object: ...
    def _arrays(self) -> dict[str, NdArray]: ...
    @property
    def _nbytes(self) -> int: ...
    def _record(self) -> bytes | None: ...
    def _with_record(self, record: bytes) -> NdRecordBatch: ...
    @staticmethod
    def _plain(
        columns: Mapping[str, NdArray], attrs: _Attrs, is_coordinate: Sequence[bool]
    ) -> NdRecordBatch: ...
    def _unmarked(self) -> tuple[NdRecordBatch, list[str], list[str]]: ...
    @staticmethod
    def _lossless(dataset: tuple[object, ...], meaning: tuple[bool, ...]) -> NdRecordBatch: ...
    def _restored(self) -> tuple[list[tuple[Any, ...]], str, bool] | None: ...
    def _layout(self) -> str | None: ...
    def _position(self) -> list[tuple[str, tuple[int, int]]]: ...
    def _with_position(self, position: Sequence[tuple[str, tuple[int, int]]]) -> NdRecordBatch: ...

@final
class Values:
    """The elements of one variable, on their way into a row."""

    @staticmethod
    def plain(array: NDArray[Any], copy: bool) -> Values: ...
    @staticmethod
    def text(array: NDArray[Any], padded_str: bool) -> Values | None: ...
    @staticmethod
    def dates(
        fields: Sequence[tuple[int, ...] | None], kind: tuple[str, str, bool, str]
    ) -> Values: ...
    @staticmethod
    def fields(fields: Sequence[tuple[str, Sequence[int], str, Values]]) -> Values: ...
    def timestamps(self, shape: tuple[int, ...]) -> tuple[NDArray[Any], NDArray[Any] | None]: ...

def encode_batches(batches: Sequence[NdRecordBatch]) -> pa.RecordBatch:
    """One row per dataset. All must have the same variables, in the same order and types."""

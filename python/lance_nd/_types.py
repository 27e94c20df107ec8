"""The types of the API's arguments and results."""

import os
from collections.abc import Mapping
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

Mode: TypeAlias = Literal["create", "overwrite"]
Casting: TypeAlias = Literal["no", "safe", "same_kind", "promote", "lossless"]
#: What `Writer.write` does about variables that do not fit the chunk dimensions.
OnDrop: TypeAlias = Literal["warn", "raise", "ignore"]
OnDuplicate: TypeAlias = Literal["fail", "first", "newest"]
PathLike: TypeAlias = str | os.PathLike[str]
StorageOptions: TypeAlias = Mapping[str, str]


class ColumnOptions(TypedDict, total=False):
    """How one column is encoded on disk."""

    compression: Literal["none", "lz4", "zstd"]
    compression_level: int
    byte_stream_split: Literal["off", "on", "auto"]
    rle_threshold: float
    structural_encoding: Literal["miniblock", "fullzip"]


class ArrowStream(Protocol):
    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class ArrowArray(Protocol):
    def __arrow_c_array__(self, requested_schema: Any = None) -> tuple[object, object]: ...


class ArrowType(Protocol):
    def __arrow_c_schema__(self) -> object: ...


ArrowData: TypeAlias = ArrowStream | ArrowArray

#: For each dimension that was cut: where a chunk starts, and the size of the whole.
Position: TypeAlias = dict[str, tuple[int, int]]

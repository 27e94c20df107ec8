"""Noticing that a NetCDF 3 file was cut short.

The NetCDF library reads zeros past the end of such a file and reports nothing, so its length is
compared with the end of the last variable in its header.
"""

import math
import os
from typing import BinaryIO

MAGIC = (b"CDF\x01", b"CDF\x02", b"CDF\x05")
#: The bytes of a value, by type code.
SIZES = dict(enumerate([1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8], start=1))


def check_complete(file: BinaryIO, version: int) -> None:
    """Raise if `file`, positioned after its magic number, is shorter than its header says."""
    actual = os.fstat(file.fileno()).st_size
    try:
        needed = _Header(file, version).end_of_data()
    except (EOFError, LookupError, OverflowError):
        raise OSError("the NetCDF header is truncated or damaged") from None
    if actual < needed:
        raise OSError(f"the NetCDF file is truncated: it has {actual} of {needed} bytes")


class _Header:
    def __init__(self, file: BinaryIO, version: int) -> None:
        self._file = file
        self._count_bytes = 8 if version == 5 else 4
        self._offset_bytes = 4 if version == 1 else 8

    def end_of_data(self) -> int:
        records = self._count()
        lengths = [self._dimension() for _ in self._list()]
        self._skip_attributes()
        fixed: list[tuple[int, int]] = []
        repeated: list[tuple[int, int]] = []
        for _ in self._list():
            self._skip(self._count())
            shape = [lengths[self._count()] for _ in range(self._count())]
            self._skip_attributes()
            # The record dimension has length 0 here.
            size = SIZES[self._number(4)] * math.prod(filter(None, shape))
            self._count()
            begin = self._number(self._offset_bytes)
            (repeated if 0 in shape else fixed).append((begin, size))
        ends = [begin + size for begin, size in fixed]
        # A file written as a stream has all bits set in place of its number of records.
        if repeated and 0 < records < 256**self._count_bytes - 1:
            sizes = [size for _, size in repeated]
            stride = sizes[0] if len(sizes) == 1 else sum(map(_padded, sizes))
            ends += [begin + (records - 1) * stride + size for begin, size in repeated]
        return max(ends, default=0)

    def _number(self, size: int) -> int:
        data = self._file.read(size)
        if len(data) < size:
            raise EOFError
        return int.from_bytes(data, "big")

    def _count(self) -> int:
        return self._number(self._count_bytes)

    def _list(self) -> range:
        self._skip(4)
        return range(self._count())

    def _skip(self, size: int) -> None:
        self._file.seek(_padded(size), os.SEEK_CUR)

    def _dimension(self) -> int:
        self._skip(self._count())
        return self._count()

    def _skip_attributes(self) -> None:
        for _ in self._list():
            self._skip(self._count())
            self._skip(SIZES[self._number(4)] * self._count())


def _padded(size: int) -> int:
    return size + -size % 4

"""Arrays of cftime dates as Gregorian timestamps in microseconds."""

from __future__ import annotations

from functools import partial
from operator import attrgetter, methodcaller
from typing import Any, NamedTuple, TypedDict

import cftime
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from . import tagged_json

_SECOND = 1_000_000
_DAY = 86_400 * _SECOND
NAT = np.iinfo(np.int64).min
_JULIAN_DAY_OF_1970 = 2_440_588
# Within the range of int64 microseconds, and of the dates that SQL can print.
_LAST_YEAR = 250_000
# The end of a month that takes its surplus days, at one microsecond for each of their seconds.
_SQUEEZED = 200_000

_REAL_WORLD = ("standard", "gregorian", "proleptic_gregorian", "julian")
_IDEALIZED = ("noleap", "365_day", "all_leap", "366_day", "360_day")
_FIELDS = attrgetter("year", "month", "day", "hour", "minute", "second", "microsecond")

Ticks = NDArray[np.int64]


class Calendar(TypedDict):
    """What turns timestamps into the original cftime objects."""

    name: str
    type: str
    has_year_zero: bool
    missing: tagged_json.Tagged
    # The dates that were moved: flat positions, and microseconds since the start of the month.
    moved: list[int]
    offsets: list[int]


class _Dates(NamedTuple):
    """The dates of an array that are not missing."""

    objects: NDArray[np.object_]
    positions: NDArray[np.intp]
    calendar: str
    year: Ticks
    month: Ticks
    # Microseconds since the start of the month.
    offset: Ticks

    def gregorian_month(self) -> tuple[Ticks, Ticks]:
        """The start and the length of the Gregorian month with each date's year and month."""
        months = ((self.year - 1970) * 12 + self.month - 1).astype("M8[M]")
        start = months.astype("M8[us]").view(np.int64)
        return start, (months + 1).astype("M8[us]").view(np.int64) - start

    def placed(self, ticks: Ticks, shape: tuple[int, ...]) -> NDArray[np.datetime64]:
        result = np.full(shape, NAT)
        result.reshape(-1)[self.positions] = ticks
        return result.view("M8[us]")


def holds_dates(objects: NDArray[Any]) -> bool:
    """Whether the first element that is not missing is a cftime date."""
    flat = objects.ravel()
    present = flat[~pd.isna(flat)]
    return present.size > 0 and isinstance(present[0], cftime.datetime)


def _read(objects: NDArray[Any]) -> _Dates:
    flat = objects.ravel()
    positions = np.flatnonzero(~pd.isna(flat))
    dates = flat[positions]
    for kind in set(map(type, dates)):
        if not issubclass(kind, cftime.datetime):
            raise TypeError(f"an array of cftime dates also holds {kind.__name__}")
    calendars = set(map(attrgetter("calendar"), dates))
    if len(calendars) > 1:
        raise ValueError(f"an array must have one calendar, but has {sorted(map(str, calendars))}")
    fields = np.array(list(map(_FIELDS, dates)), dtype=np.int64)
    year, month, day, hour, minute, second, microsecond = fields.T
    if np.abs(year).max() > _LAST_YEAR:
        raise ValueError(f"years must be from -{_LAST_YEAR} to {_LAST_YEAR}")
    offset = (day - 1) * _DAY + ((hour * 60 + minute) * 60 + second) * _SECOND + microsecond
    return _Dates(dates, positions, calendars.pop(), year, month, offset)


def to_datetime64(objects: NDArray[Any]) -> NDArray[np.datetime64]:
    """Keep the instant of a real-world date, and the fields of an idealized one."""
    dates = _read(objects)
    if dates.calendar in _REAL_WORLD:
        days = np.fromiter(map(methodcaller("toordinal"), dates.objects), np.int64)
        ticks = (days - _JULIAN_DAY_OF_1970) * _DAY + dates.offset % _DAY
        return dates.placed(ticks, objects.shape)
    if dates.calendar not in _IDEALIZED:
        raise ValueError(f"the calendar {dates.calendar!r} is not supported")
    start, length = dates.gregorian_month()
    surplus = dates.objects[dates.offset >= length]
    if surplus.size:
        raise ValueError(
            f"{surplus[0]} of the {dates.calendar} calendar is not a Gregorian date; "
            'write with casting="lossless", or call Dataset.convert_calendar first'
        )
    return dates.placed(start + dates.offset, objects.shape)


def pack(objects: NDArray[Any]) -> tuple[NDArray[np.datetime64], Calendar]:
    """Keep the fields of every date. Days that Gregorian lacks move to the end of their month."""
    dates = _read(objects)
    if len(set(map(attrgetter("has_year_zero"), dates.objects))) > 1:
        raise ValueError("an array must have one calendar, but its dates differ in has_year_zero")
    start, length = dates.gregorian_month()
    limit = length - _SQUEEZED
    offset = np.where(
        dates.offset >= length, limit + (dates.offset - length) // _SECOND, dates.offset
    )
    if dates.calendar in ("360_day", "all_leap", "julian"):
        # The last moments of the real month make way, to stay before the surplus days.
        in_the_way = (dates.month == 2) & (dates.offset >= limit) & (dates.offset < length)
        offset = np.where(in_the_way, limit - 1, offset)
    moved = offset != dates.offset
    first, gaps = dates.objects[0], np.delete(objects.ravel(), dates.positions)
    calendar = Calendar(
        name=dates.calendar,
        type=type(first).__name__,
        has_year_zero=bool(first.has_year_zero),
        missing=tagged_json.encode(gaps[0] if gaps.size else None),
        moved=dates.positions[moved].tolist(),
        offsets=dates.offset[moved].tolist(),
    )
    return dates.placed(start + offset, objects.shape), calendar


def unpack(times: NDArray[np.datetime64], calendar: Calendar) -> NDArray[np.object_]:
    """The dates that `pack` took."""
    flat = times.ravel()
    months = flat.astype("M8[M]")
    offset = (flat - months).astype("m8[us]").view(np.int64)
    offset[calendar["moved"]] = calendar["offsets"]
    present = ~np.isnat(flat)
    years, month = np.divmod(months.view(np.int64)[present], 12)
    seconds, microsecond = np.divmod(offset[present], _SECOND)
    minutes, second = np.divmod(seconds, 60)
    hours, minute = np.divmod(minutes, 60)
    days, hour = np.divmod(hours, 24)
    fields = years + 1970, month + 1, days + 1, hour, minute, second, microsecond

    kinds = {kind.__name__: kind for kind in cftime.datetime.__subclasses__()}
    kind = kinds.get(calendar["type"], cftime.datetime)
    date = partial(kind, calendar=calendar["name"], has_year_zero=calendar["has_year_zero"])
    objects = np.full(flat.shape, tagged_json.decode(calendar["missing"]), dtype=object)
    objects[present] = np.fromiter(map(date, *(field.tolist() for field in fields)), object)
    return objects.reshape(times.shape)

"""Arrays of cftime dates, to and from the fields that the native module works on."""

from __future__ import annotations

import re
from functools import partial
from operator import attrgetter
from typing import Any

import cftime
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._lance_nd import Values
from . import tagged_json

_FIELDS = attrgetter("year", "month", "day", "hour", "minute", "second", "microsecond")

Fields = list[tuple[int, ...] | None]
Kind = tuple[str, str, bool, str]
"""The calendar, the class, whether there is a year 0, and the JSON of a missing date."""


def holds_dates(objects: NDArray[Any]) -> bool:
    """Whether the first element that is not missing is a cftime date."""
    flat = objects.ravel()
    present = flat[~pd.isna(flat)]
    return present.size > 0 and isinstance(present[0], cftime.datetime)


def from_objects(objects: NDArray[Any], lossless: bool) -> Values:
    """The values of an array that `holds_dates`."""
    flat = objects.ravel()
    missing = pd.isna(flat)
    dates, gaps = flat[~missing], flat[missing]
    for kind in set(map(type, dates)):
        if not issubclass(kind, cftime.datetime):
            raise TypeError(f"an array of cftime dates also holds {kind.__name__}")
    calendars = set(map(attrgetter("calendar"), dates))
    if len(calendars) > 1:
        raise ValueError(f"an array must have one calendar, but has {sorted(map(str, calendars))}")
    # The plain rules keep only instants, on which the year 0 has no bearing within the era.
    counted = dates if lossless else [date for date in dates if date.year < 1]
    has_year_zero = set(map(attrgetter("has_year_zero"), counted))
    if len(has_year_zero) > 1:
        raise ValueError("an array must have one calendar, but its dates differ in has_year_zero")
    fields = [None if gap else _FIELDS(date) for date, gap in zip(flat, missing, strict=True)]
    gap = tagged_json.dumps(gaps[0] if gaps.size else None)
    return Values.dates(fields, (calendars.pop(), type(dates[0]).__name__, any(has_year_zero), gap))


def to_objects(fields: Fields, kind: Kind) -> NDArray[np.object_]:
    """The flat array that `from_objects` took."""
    calendar, name, has_year_zero, gap = kind
    classes = {known.__name__: known for known in cftime.datetime.__subclasses__()}
    date = partial(
        classes.get(name, cftime.datetime), calendar=calendar, has_year_zero=has_year_zero
    )
    missing = tagged_json.loads(gap)
    return np.fromiter((missing if own is None else date(*own) for own in fields), object)


def with_signed_zone(units: str) -> str:
    """pandas takes a zone without a sign, as in `02:40:00 0:00`, for the time of day."""
    unsigned = r"(:\d\d?(?:\.\d+)?) +(\d\d?:\d\d)(?: *(?:UTC|GMT|Z))? *$"
    return re.sub(unsigned, lambda it: f"{it[1]} +{it[2]:0>5}", units)

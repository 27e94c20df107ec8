"""Random times as files store them: units, a calendar and numbers."""

import numpy as np

GREGORIAN = [None, None, "standard", "gregorian", "proleptic_gregorian", "Gregorian", "STANDARD"]
OTHER_CALENDARS = ["julian", "noleap", "365_day", "all_leap", "366_day", "360_day", "NOLEAP"]
# The spellings of a unit by its length in seconds. pandas knows the first two of each.
UNITS = {
    86400: ["days", "day", "d"],
    3600: ["hours", "hour", "hrs", "hr", "h"],
    60: ["minutes", "minute", "mins", "min"],
    1: ["seconds", "second", "secs", "sec", "s"],
    1e-3: ["milliseconds", "millisecond", "millisecs", "millisec", "msecs", "msec", "ms"],
    1e-6: ["microseconds", "microsecond", "microsecs", "microsec"],
    1e-9: ["nanoseconds", "nanosecond"],
}
LONG_UNITS = {"360_day": (30 * 86400, "months"), "noleap": (365 * 86400, "common_years")}
# Around the reform of the calendar, and the ends of datetime64[ns].
EDGE_DATES = [(1, 1, 1), (1582, 10, 4), (1582, 10, 15), (1677, 9, 21), (1677, 9, 22), (2262, 4, 11)]
ZONES = ["Z", " Z", "UTC", " UTC", " utc", " GMT", "+00:00", " +00:00", " 0:00", " +0:00"]
ZONES += ["-00", "+0000", " 00:00", " -5::30", " +01:"]
ZONES += ["+01:00", " -06:00", " -6:00", "+5:30", " +0530", "-0330", " +01", "-11", " -00:30"]
YEAR = 365 * 86400


def reference_date(random):
    year = random.choice([1900, 1950, 1970, 2000, random.randint(1700, 2200)])
    if random.random() < 0.2:
        year = random.choice([random.randint(1, 99), random.randint(1, 2300)])
    date = year, random.choice([1, random.randint(1, 12)]), random.randint(1, 28)
    year, month, day = random.choice(EDGE_DATES) if random.random() < 0.1 else date

    def digits(number, width=2):
        return str(number).zfill(width if is_padded or random.random() < 0.4 else 1)

    is_padded = random.random() < 0.7
    text = f"{digits(year, 4)}-{digits(month)}-{digits(day)}"
    is_midnight = random.random() < 0.5
    clock = [digits(0 if is_midnight else random.randrange(end)) for end in (24, 60, 60)]
    clock = clock[: random.choice([0, 0, 0, 1, 2, 3, 3, 3, 3, 3])]
    if clock:
        text += random.choice("  T") + ":".join(clock)
    if len(clock) == 3 and random.random() < 0.2:
        text += "." + random.choice(["0", "0", "000", "000000", "5", "123", "000001", "123456789"])
    if random.random() < 0.25:
        text += random.choice(ZONES if len(clock) > 1 else ZONES[:6])
    return text, year


def times(random, count, types):
    """The attributes of a variable of one of these `types`, and its `count` stored values."""
    calendar = random.choice(GREGORIAN if random.random() < 0.7 else OTHER_CALENDARS)
    length = random.choices(list(UNITS), [16, 8, 4, 12, 2, 2, calendar in GREGORIAN])[0]
    unit = random.choice(UNITS[length] if random.random() < 0.25 else UNITS[length][:1])
    if calendar in LONG_UNITS and random.random() < 0.2:
        length, unit = LONG_UNITS[calendar]
    if random.random() < 0.1:
        unit = random.choice([unit.upper(), unit.title()])
    date, year = reference_date(random)
    form = "{} since {}" if random.random() < 0.9 else " {}  since  {} "
    attrs = {"units": form.format(unit, date)} | ({"calendar": calendar} if calendar else {})

    dtype = np.dtype(random.choice(["f8", "f8", "f8", "f4", "i4", random.choice(types)]))
    values = _numbers(random, count, dtype, length, year)
    # Only pandas has a time that is missing.
    may_have_gaps = calendar in GREGORIAN and 1700 < year < 2200
    if random.random() < (0.3 if may_have_gaps else 0.03):
        fill = dtype.type(random.choice([np.nan, 999999, -1e30]) if dtype.kind == "f" else 99)
        attrs[random.choice(["_FillValue", "_FillValue", "missing_value"])] = fill
        values[[random.random() < 0.3 for _ in values]] = fill
    if random.random() < 0.06:
        packing = random.choice([np.float32, np.float64])
        attrs["scale_factor"] = packing(random.choice([0.5, 0.1, 1]))
        if random.random() < 0.5:
            attrs["add_offset"] = packing(random.choice([0, 1000.25]))
    return attrs, values


def _numbers(random, count, dtype, length, year):
    span = random.choices([100, 86400, YEAR, 50 * YEAR, 400 * YEAR], [2, 3, 4, 4, 1])[0]
    first = random.choices([0, -span / 2 * (year > 300), (2000 - year) * YEAR], [4, 1, 2])[0]
    seconds = np.array([first + random.random() * span for _ in range(count)])
    if random.random() < 0.5:
        # cftime moves a time that is a microsecond from a whole second.
        misses = [0, 0, 0, 0.5, 4e-7, 5e-7, -5e-7, 1e-6, -1e-6, 1.4e-6, -1.4e-6, 1.5e-6]
        seconds = seconds.round() + random.choices(misses, k=count)
    values = seconds / length
    if dtype.kind != "f":
        limits = np.iinfo(dtype)
        return values.clip(limits.min * 0.99, limits.max * 0.99).astype(dtype)
    return (values.round(random.choice([0, 1, 3])) if random.random() < 0.4 else values).astype(
        dtype
    )

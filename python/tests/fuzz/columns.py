"""The columns of every random table, and the values that they draw from."""

import numpy as np

DIMS = ["t", "z", "y", "x"]
FLOATS, INTEGERS, TEXTS = ["a", "f", "d"], ["i", "q", "l", "u"], ["s", "w"]
# The integers of 64 bits, which hold extreme values in a wild table.
LONG_INTEGERS = ["l", "u"]
ID, KIND, SHIP = (f"__global_attrs__.{key}" for key in ("id", "kind", "ship"))
# Together these identify a row of the points view.
CELL = [ID, *(f"_index_{dim}" for dim in DIMS)]

DAY = np.datetime64("2020-01-01", "s")
WORDS = ["", "a", "A", "ab", "a%b", "it's", "é", "日本", "10", "2", "z" * 70, "z" * 70 + "a"]
EXACT_FLOATS = [-40, -3, -1.5, -0.25, 0, 0.5, 1, 2, 2.5, 7, 17.125, 100, np.nan, np.nan]
WILD_FLOATS = [*EXACT_FLOATS, -0.0, -0.0, 0.1, 0.3, 17.01, np.inf, -np.inf, -np.nan, 1e-40]
SMALL_INTEGERS = [0, 1, 2, 3, 7, 17, 100]
EXTREME_INTEGERS = [2**53, 2**53 + 1, 2**63 - 2, 2**63 - 1]


def value_pools(random, wild):
    """For each variable, an array of the values that it may hold."""
    floats, extreme = (WILD_FLOATS, EXTREME_INTEGERS) if wild else (EXACT_FLOATS, [])
    days = np.array([-400, 0, 0.5, 1, 31, 59, 59.75, 366])
    times = np.append(DAY + (days * 86400).astype("m8[s]"), np.datetime64("NaT", "s"))
    return {
        "a": np.array(floats, "f4"),
        "f": np.array(floats, random.choice(["f4", "f4", "f8"])),
        "d": np.array(floats, "f8"),
        "i": np.array([-100, -2, *SMALL_INTEGERS], "i2"),
        "q": np.array([*SMALL_INTEGERS, 255], "u1"),
        "l": np.array([-5, *SMALL_INTEGERS, *extreme, *(-n - 1 for n in extreme)], "i8"),
        "u": np.array([*SMALL_INTEGERS, *extreme, *(2 * n + 1 for n in extreme)], "u8"),
        "b": np.array([True, False]),
        "s": np.array(["1", "1", "1", "2", "4", " ", ""]),
        "w": np.array(WORDS),
        "tm": times.astype(f"M8[{random.choice(['s', 'ms', 'us', 'ns'])}]"),
    }

"""A stricter `assert_identical`: dtypes, element types, attribute types and order count too."""

import numpy as np
import xarray as xr

from old_libraries import in_order


def assert_same_value(actual, expected, where):
    assert type(actual) is type(expected), where
    if isinstance(expected, dict):
        assert list(actual) == list(expected), where
        for key, value in expected.items():
            assert_same_value(actual[key], value, f"{where}[{key!r}]")
    elif isinstance(expected, list | tuple):
        assert len(actual) == len(expected), where
        for got, value in zip(actual, expected, strict=True):
            assert_same_value(got, value, where)
    elif isinstance(expected, np.ndarray | np.generic):
        assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), where
        if expected.dtype.hasobject:
            assert_same_value(actual.tolist(), expected.tolist(), where)
        else:
            assert actual.tobytes() == expected.tobytes(), where
    elif isinstance(expected, np.dtype):
        assert (actual, actual.metadata) == (expected, expected.metadata), where
    else:
        assert actual == expected or (actual != actual and expected != expected), where


def assert_restored(actual: xr.Dataset, expected: xr.Dataset):
    def encoding(item):
        return {key: value for key, value in item.encoding.items() if key != "source"}

    xr.testing.assert_identical(actual, expected)
    assert in_order(actual.variables) == in_order(expected.variables)
    assert set(actual.xindexes) == set(expected.xindexes)
    assert_same_value(actual.attrs, expected.attrs, "attrs")
    assert_same_value(encoding(actual), encoding(expected), "encoding")
    for name, variable in expected.variables.items():
        got = actual.variables[name]
        assert got.dtype == variable.dtype, name
        assert_same_value(np.asarray(got.values), np.asarray(variable.values), name)
        assert_same_value(got.attrs, variable.attrs, f"{name}.attrs")
        assert_same_value(encoding(got), encoding(variable), f"{name}.encoding")

"""Ingesting files natively and through xarray, and comparing what is stored."""

import json
import warnings
import zlib

import lance
import numpy as np
import pyarrow as pa

import lance_nd
from old_libraries import IS_OLD_XARRAY, in_order

RECORD = "__stats__restore"


def natively(files, uri, **options):
    """SQL has no xarray to fall back on. Returns the reason for each file that was not stored."""
    entries = [f"'{name}': {_literal(value)}" for name, value in options.items()]
    arguments = [_literal(str(uri)), _literal(list(map(str, files)))]
    arguments += ["{" + ", ".join(entries) + "}"] if entries else []
    result = lance_nd.sql(f"SELECT failed FROM nd_ingest({', '.join(arguments)})")
    return {entry["path"]: entry["reason"] for entry in result.to_arrow()["failed"][0].as_py()}


def _literal(value):
    if isinstance(value, list):
        return "[" + ", ".join(map(_literal, value)) + "]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_literal(k)}: {_literal(v)}" for k, v in value.items()) + "}"
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else str(value)


def through_xarray(files, uri, **options):
    """The same for xarray, which any `preprocess` brings in."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return lance_nd.ingest(files, uri, preprocess=lambda it: it, workers=1, **options).failed


def is_declined(reason):
    return "native reader" in reason


def assert_same_tables(found, expected):
    """Every column has the same type and the same bits, hidden ones included."""
    found, expected = (lance.dataset(uri).to_table() for uri in (found, expected))
    assert in_order(found.column_names) == in_order(expected.column_names)
    if RECORD in found.column_names:
        for one, other in zip(found[RECORD], expected[RECORD], strict=True):
            _assert_same_record(one.as_py(), other.as_py())
    for name in expected.column_names:
        assert found[name].type == expected[name].type, name
        _assert_same_array(found[name].combine_chunks(), expected[name].combine_chunks(), name)


def _assert_same_record(found, expected):
    found, expected = (
        json.loads(zlib.decompress(it[1:])) if it else {} for it in (found, expected)
    )
    for name, entry in expected.get("variables", {}).items():
        assert json.dumps(found["variables"].get(name)) == json.dumps(entry), name
    assert json.dumps(found, sort_keys=IS_OLD_XARRAY) == json.dumps(
        expected, sort_keys=IS_OLD_XARRAY
    )


def _assert_same_array(found, expected, path):
    assert found.is_null().equals(expected.is_null()), path
    if pa.types.is_struct(expected.type):
        for field, *pair in zip(expected.type, found.flatten(), expected.flatten(), strict=True):
            _assert_same_array(*pair, f"{path}.{field.name}")
    elif pa.types.is_list(expected.type):
        assert found.value_lengths().equals(expected.value_lengths()), path
        _assert_same_array(found.flatten(), expected.flatten(), path)
    elif pa.types.is_floating(expected.type):
        found, expected = (it.drop_null().to_numpy() for it in (found, expected))
        np.testing.assert_array_equal(found, expected, err_msg=path)
        zeros = expected == 0
        np.testing.assert_array_equal(np.signbit(found[zeros]), np.signbit(expected[zeros]), path)
    elif not (IS_OLD_XARRAY and path.endswith((RECORD, ".coordinates"))):
        assert found.equals(expected), f"{path}: {found[:20]} != {expected[:20]}"

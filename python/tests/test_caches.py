"""The size of the caches changes what is read, and never an answer."""

import numpy as np
import pytest
import xarray as xr

import lance_nd
from processes import in_process

VALUES = np.random.default_rng(0).normal(size=(20, 300))


def answers_and_bytes(uri, size):
    """The answers of a query and of `get`, and the bytes that the query reads the second time."""
    lance_nd.set_cache_size(size)
    query = f"SELECT sum(v) AS total FROM nd_points('{uri}', 'v') WHERE v > 2.5"
    total = lance_nd.sql(query).to_arrow()["total"][0].as_py()
    plan = lance_nd.sql(f"EXPLAIN ANALYZE {query}").to_arrow()["plan"][0].as_py()
    read, *unit = plan.partition("bytes_read=")[2].partition(",")[0].split()
    table = lance_nd.open(uri)
    return total, table.get("7")["v"].values, float(read) * (1000 if unit == ["K"] else 1)


def test_answers_do_not_depend_on_the_caches(uri, tmp_path):
    for number, row in enumerate(VALUES):
        xr.Dataset({"v": ("z", row)}, attrs={"id": str(number)}).to_netcdf(
            tmp_path / f"{number}.nc"
        )
    lance_nd.ingest(sorted(tmp_path.glob("*.nc")), uri, key_attribute="id", workers=1)
    read = []
    for size in (0, 5000, 1 << 62):
        total, row, bytes_read = in_process(answers_and_bytes, uri, size)
        assert total == pytest.approx(VALUES[VALUES > 2.5].sum())
        np.testing.assert_array_equal(row, VALUES[7])
        read.append(bytes_read)
    assert read[0] > read[2]


def test_a_negative_size_is_refused():
    with pytest.raises(lance_nd.LanceNdError, match="cannot be negative"):
        lance_nd.set_cache_size(-1)

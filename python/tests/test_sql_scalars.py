"""The scalar functions against NumPy, on random ragged arrays."""

import numpy as np
import pytest
import xarray as xr

import lance_nd


def random_array(rng, dtype):
    dims = rng.permutation(["x", "y", "z"])
    values = rng.integers(0, 100, rng.choice(5, 3, p=[0.05, 0.2, 0.25, 0.25, 0.25])).astype(dtype)
    if values.dtype.kind == "f":
        values[rng.random(values.shape) < rng.choice([0, 0.3, 1])] = np.nan
    return xr.DataArray(values, dims=list(map(str, dims)), attrs={"units": "m"})


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64", "int8", "uint64"])
def test_functions_agree_with_numpy(uri, dtype):
    rng = np.random.default_rng(7)
    arrays = [random_array(rng, dtype) for _ in range(60)]
    with lance_nd.create(uri) as writer:
        writer.write([xr.Dataset({"v": array}) for array in arrays])
    # The offset makes the functions see a slice of a batch.
    source, arrays = f"FROM (SELECT v FROM nd_datasets('{uri}') OFFSET 3)", arrays[3:]

    rows = lance_nd.sql(
        f"""SELECT nd_min(v)::double AS min, nd_max(v)::double AS max, nd_sum(v) AS sum,
            nd_mean(v) AS mean, nd_count(v) AS count, nd_shape(v) AS shape, nd_dims(v) AS dims,
            nd_size(v, 'y') AS y, nd_value(v, 1, -1, 0)::double AS cell {source}"""
    ).to_arrow()
    for row, array in zip(rows.to_pylist(), arrays, strict=True):
        values = array.values.astype("float64")
        numbers = values[~np.isnan(values)]
        cell = values[1, -1, 0] if values.size and len(values) > 1 else np.nan
        reductions = ("min", "max", "sum", "mean")
        assert row == {
            **{name: getattr(numbers, name)() if numbers.size else None for name in reductions},
            "count": numbers.size,
            "shape": list(array.shape),
            "dims": list(array.dims),
            "y": array.sizes["y"],
            "cell": None if np.isnan(cell) else cell,
        }

    for start, stop in [(0, 2), (1, None), (None, -1), (-2, 9), (3, 1), (-9, 1)]:
        result = lance_nd.sql(f"SELECT nd_isel(v, 'y', $1, $2) AS v {source}", params=[start, stop])
        for row, array in zip(result.datasets(), arrays, strict=True):
            xr.testing.assert_identical(row["v"].to_xarray(), array.isel(y=slice(start, stop)))

"""`Writer.write(chunks=...)`."""

import warnings

import dask
import dask.array
import numpy as np
import pytest
import xarray as xr

import lance_nd
from casts import cast, create, read

OCEAN = xr.Dataset(
    {
        "speed": (("time", "depth", "beam"), np.arange(40.0).reshape(5, 4, 2), {"units": "m/s"}),
        "temp": (("time", "depth"), np.arange(20.0).reshape(5, 4)),
        "tide": ("time", np.arange(5.0)),
        "serial": 17,
        "tilt": (("time", "beam"), np.ones((5, 2))),
    },
    coords={"time": np.arange(5), "depth": np.arange(4) * 10, "beam": [1, 2]},
    attrs={"title": "mooring"},
)
CHUNKED = OCEAN.chunk(time=2, depth=3, beam=1)


def write(uri, dataset, *arguments, **options):
    with lance_nd.create(uri) as writer:
        writer.write(dataset, *arguments, **options)
    return read(writer.table)


@pytest.mark.parametrize("order", [["time", "depth"], ["depth", "time"]])
def test_each_chunk_is_a_row_with_the_first_dimension_outermost(uri, order):
    with pytest.warns(UserWarning, match="(?s)beam.*tilt.*keep_coords") as caught:
        rows = write(uri, CHUNKED, chunks=order)
    assert caught[0].filename == __file__
    cuts = {"time": [slice(0, 2), slice(2, 4), slice(4, 5)], "depth": [slice(0, 3), slice(3, 4)]}
    outer, inner = order
    kept = OCEAN.drop_vars(["beam", "tilt"])
    expected = [kept.isel({outer: a, inner: b}) for a in cuts[outer] for b in cuts[inner]]
    for found, chunk in zip(rows, expected, strict=True):
        xr.testing.assert_identical(found, chunk)


def test_dropping_can_raise_or_be_silent(uri):
    with pytest.raises(ValueError, match="tilt"):
        write(uri, CHUNKED, ["time", "depth"], "raise")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert len(write(uri, CHUNKED, ["time", "depth"], "ignore")) == 6


def test_keep_coords_repeats_the_coordinates(uri):
    rows = write(uri, CHUNKED, chunks=["time"], on_drop="raise", keep_coords=True)
    xr.testing.assert_identical(xr.concat(rows, "time", data_vars="minimal"), OCEAN)


@pytest.mark.parametrize(
    ("dataset", "options", "cause"),
    [
        (CHUNKED, {"chunks": ["space"]}, "space"),
        (OCEAN, {"chunks": ["time"]}, "time"),
        (CHUNKED, {"chunks": ["time"], "on_drop": "drop"}, "on_drop"),
    ],
)
def test_bad_arguments_are_value_errors(uri, dataset, options, cause):
    with pytest.raises(ValueError, match=cause):
        write(uri, dataset, **options)


def test_chunks_need_xarray_data(uri):
    with pytest.raises(TypeError, match="chunks"):
        write(uri, lance_nd.NdRecordBatch.from_xarray(OCEAN), chunks=["time"])


def test_on_drop_means_nothing_without_chunks(uri):
    assert len(write(uri, CHUNKED, on_drop="anything")) == 1


def blocks(function):
    values = dask.array.arange(8, chunks=2).map_blocks(function, meta=np.array([0]))
    return xr.Dataset({"v": ("time", values)})


def test_one_chunk_is_computed_at_a_time(uri):
    computed, batches = [], []

    def scheduler(graph, keys, **options):
        before = len(computed)
        result = dask.get(graph, keys, **options)
        batches.append(computed[before:])
        return result

    with dask.config.set(scheduler=scheduler):
        write(uri, blocks(lambda block: computed.append(block[0]) or block), chunks=["time"])
    assert batches == [[0], [2], [4], [6]]


def test_a_chunk_that_fails_undoes_the_whole_write(uri):
    def fail_late(block):
        if block[0] == 6:
            raise OSError("unreadable")
        return block

    create(uri, cast("a"))
    with lance_nd.append(uri) as writer, pytest.raises(OSError, match="unreadable"):
        writer.write(blocks(fail_late), chunks=["time"])
    assert writer.table.count_rows() == 1


def test_a_real_grid_concatenates_back(uri, corpus):
    [file] = corpus.glob("*/ostia_monthly.nc")
    with xr.open_dataset(file, chunks={"time": 12}) as source:
        rows = write(uri, source, chunks=["time"], keep_coords=True)
        assert len(rows) == len(source.chunksizes["time"])
        whole = xr.concat(rows, "time", data_vars="minimal", coords="minimal", compat="equals")
        xr.testing.assert_equal(whole, source)

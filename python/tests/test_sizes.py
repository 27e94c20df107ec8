"""What the data of ordinary files takes on disk, against what it holds."""

import zlib
from datetime import timedelta

import lance
import numpy as np
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from arrow_rows import as_batch
from casts import append, assert_same, create, data_files, read
from page_samples import encodings, leaf_bytes, padded, scrambled

COUNT = 100_000
NONE = {"compression": "none"}


def bits_per_value(uri, values):
    with lance_nd.create(uri) as writer:
        writer.write(as_batch([(values, None), (None, None)], values.type))
    return 8 * leaf_bytes(uri, "v.values") / len(values)


@pytest.mark.parametrize(
    "values",
    [
        pa.array(np.full(COUNT, np.nan)),
        pa.array(np.ones(COUNT, bool)),
        pa.array(["1"] * COUNT),
        pa.nulls(COUNT, pa.utf8()),
        pa.array(np.arange(COUNT) // 10_000 * 1.1),
        pa.array(scrambled(COUNT, 1), mask=np.arange(COUNT) >= 100),
    ],
    ids=["padding", "true", "flag", "null", "steps", "noise below nulls"],
)
def test_values_that_say_little_cost_next_to_nothing(uri, values):
    assert bits_per_value(uri, values) < 0.2


@pytest.mark.parametrize("distribution", ["random", "standard_normal"])
def test_noise_takes_no_more_than_pylance_needs(uri, tmp_path, distribution):
    draw = getattr(np.random.default_rng(0), distribution)
    batch = as_batch([(pa.array(draw(COUNT)), None)], pa.float64())
    with lance_nd.create(uri) as writer:
        writer.write(batch)
    lance.write_dataset(batch, tmp_path / "other", data_storage_version="2.2")
    assert encodings(uri, "v.values") in ([set()], [{"packed"}])
    assert leaf_bytes(uri, "v.values") <= leaf_bytes(tmp_path / "other", "v.values")


def test_files_that_are_each_packed_with_their_own_scale_get_a_dictionary_each(uri):
    codes = scrambled(200_000, 1) % 40_000
    datasets = [xr.Dataset({"v": ("x", codes * scale + 270)}) for scale in (0.0011, 0.0013)]
    table = create(uri, [*datasets, xr.Dataset({"other": 1})])
    assert encodings(uri, "v.values") == [{"dictionary"}] * 2
    assert leaf_bytes(uri, "v.values") < 2 * (2.1 * len(codes) + 8 * 40_000)
    for found, expected in zip(read(table)[:2], datasets, strict=True):
        assert_same(found, expected)
    assert (
        lance.dataset(uri).to_table()["v"][1]["values"].values.equals(pa.array(datasets[1].v.data))
    )


def test_unlike_datasets_in_one_fragment_pay_little_for_what_they_lack(uri):
    def dataset(kind):
        attrs = {"units": "m", "long_name": f"height of kind {kind}", "scale": 0.5}
        return xr.Dataset({f"v{kind}": ("x", [1.0, 2.0], attrs)}, attrs={f"a{kind}": "text"})

    with lance_nd.create(uri, stats=True) as writer:
        for kind in range(10):
            writer.write([dataset(kind)] * 500)
    # Less than a bit and a half for each of 5,000 rows in each of 90 leaves, footer included.
    assert writer.table.num_fragments == 1
    assert 8 * sum(data_files(uri).values()) < 1.5 * 5000 * 90


def test_records_share_what_they_have_in_common(uri):
    def dataset(number):
        attrs = {"units": "m", "range": np.array([0, 9], "int8")}
        made = xr.Dataset({f"name{n * 7919}": ("x", [1.0], attrs) for n in range(40)})
        made.name0.encoding["chunksizes"] = (number,)
        return made

    table = create(uri, [dataset(n) for n in range(128)], casting="lossless", column_defaults=NONE)
    records = lance.dataset(uri).to_table(["__stats__restore"])[0].to_pylist()
    alone = sum(len(zlib.compress(zlib.decompress(record[1:]))) for record in records)
    assert leaf_bytes(uri, "__stats__restore") < alone / 5
    assert read(table)[77].name0.encoding["chunksizes"] == (77,)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        (NONE, set()),
        ({"compression": "lz4"}, {"dictionary", "lz4"}),
        ({"compression": "zstd"}, {"dictionary", "zstd"}),
        ({"compression": "zstd", "byte_stream_split": "on"}, {"split", "zstd"}),
        ({"byte_stream_split": "off"}, {"dictionary", "lz4"}),
        ({"structural_encoding": "fullzip"}, set()),
    ],
    ids=lambda case: "+".join(case.values() if isinstance(case, dict) else sorted(case)),
)
def test_options_win_over_the_data_and_last(uri, options, expected):
    dataset = xr.Dataset({"v": ("x", padded(scrambled(20_000, 1), 4))})
    create(uri, dataset, column_options={"v": options})
    table = append(uri, dataset)
    assert encodings(uri, "v.values") == [expected] * 2
    table.compact(rewrite=True)
    table.cleanup_old_versions(timedelta(0))
    assert encodings(uri, "v.values") == [expected]


@pytest.mark.parametrize("compression", ["lz4", "zstd"])
def test_a_compressor_does_not_rule_out_packing(uri, compression):
    two_bits = (scrambled(COUNT, 1) % 4).astype("int8")
    create(uri, xr.Dataset({"v": ("x", two_bits)}), column_defaults={"compression": compression})
    assert 8 * leaf_bytes(uri, "v.values") / COUNT < 2.6


def test_a_batch_of_texts_that_shrink_to_nothing_stays_small(uri):
    history = "regridded; " * 10_000
    create(uri, [xr.Dataset(attrs={"history": f"{history}{n}"}) for n in range(400)])
    assert sum(data_files(uri).values()) < 50_000
    query = f"SELECT __global_attrs__ FROM nd_datasets('{uri}')"
    batches = lance_nd.sql(query, settings={"target_partitions": 1}).to_arrow().to_batches()
    assert max(batch.nbytes for batch in batches) < 400 * len(history) * 0.8

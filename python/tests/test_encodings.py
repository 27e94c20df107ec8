"""`column_defaults` and `column_options`: checked, effective on disk, and kept."""

from datetime import timedelta

import lance
import numpy as np
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from casts import append, create, data_files, read

ZSTD = {"compression": "zstd", "compression_level": 3}


def ramp(name="v"):
    """Distinct values, so that only a compressor can shrink them."""
    return xr.Dataset({name: ("n", np.arange(40_000, dtype="float32"))})


def stored(uri, variable):
    """The encoding keys on a variable's values, as pylance sees them."""
    metadata = lance.dataset(uri).schema.field(variable).type["values"].type.value_field.metadata
    return {
        k.decode().removeprefix("lance-encoding:"): v.decode() for k, v in (metadata or {}).items()
    }


def size(uri):
    lance_nd.open(uri).cleanup_old_versions(timedelta(0))
    return sum(data_files(uri).values())


@pytest.mark.parametrize(
    "options",
    [
        {"compression": "gzip"},
        {"compression": "lz4", "compression_level": 3},
        {"compression_level": 3},
        {"compression": "zstd", "compression_level": "high"},
        {"byte_stream_split": True},
        {"rle_threshold": 1.5},
        {"rle_threshold": float("nan")},
        {"structural_encoding": "zip"},
        {"compresion": "zstd"},
        "zstd",
    ],
    ids=str,
)
def test_bad_options_are_value_errors(uri, options):
    with pytest.raises(ValueError):
        lance_nd.create(uri, column_defaults=options)
    with pytest.raises(ValueError):
        lance_nd.create(uri, column_options={"v": options})
    create(uri, xr.Dataset({"x": 1}))
    with pytest.raises(ValueError):
        lance_nd.append(uri, column_options={"v": options})


@pytest.mark.parametrize(
    ("options", "keys"),
    [
        ({"compression": "none"}, {"compression": "none"}),
        ({"compression": "lz4"}, {"compression": "lz4"}),
        (ZSTD, {"compression": "zstd", "compression-level": "3"}),
        ({"byte_stream_split": "on"}, {"bss": "on"}),
        ({"byte_stream_split": "off"}, {"bss": "off"}),
        ({"byte_stream_split": "auto"}, {"bss": "auto"}),
        ({"rle_threshold": 0.25}, {"rle-threshold": "0.25"}),
    ],
    ids=str,
)
def test_options_reach_the_values_and_change_none(uri, options, keys):
    [found] = read(create(uri, ramp(), column_options={"v": options}))
    xr.testing.assert_identical(found, ramp())
    assert keys.items() <= stored(uri, "v").items()


@pytest.mark.parametrize("layout", ["miniblock", "fullzip"])
def test_the_structural_encoding_is_on_the_column(uri, layout):
    [found] = read(create(uri, ramp(), column_defaults={"structural_encoding": layout}))
    xr.testing.assert_identical(found, ramp())
    metadata = lance.dataset(uri).schema.field("v").metadata
    assert metadata[b"lance-encoding:structural-encoding"] == layout.encode()


def test_a_column_overrides_the_defaults_key_by_key(uri):
    options = {"a": {"byte_stream_split": "on"}, "b": {"compression": "lz4"}}
    create(uri, ramp("a").merge(ramp("b")), column_defaults=ZSTD, column_options=options)
    assert {"compression": "zstd", "bss": "on"}.items() <= stored(uri, "a").items()
    assert stored(uri, "b")["compression"] == "lz4"
    assert "compression-level" not in stored(uri, "b")


def test_an_append_sets_options_only_for_new_columns(uri):
    create(uri, ramp("old"), column_defaults=ZSTD)
    lz4 = {"compression": "lz4"}
    datasets = [ramp(name) for name in ("old", "chosen", "other")]
    append(uri, datasets, column_options={"old": lz4, "chosen": lz4})
    found = [stored(uri, name)["compression"] for name in ("old", "chosen", "other")]
    assert found == ["zstd", "lz4", "zstd"]


def test_compression_holds_on_disk_through_appends_widening_and_compaction(tmp_path):
    def sizes(compression):
        uri = tmp_path / compression
        options = {"v": {"compression": compression, "byte_stream_split": "on"}}
        create(uri, ramp(), column_options=options)
        yield size(uri)
        table = append(uri, ramp())
        yield size(uri)
        table.widen("v", pa.float64())
        yield size(uri)
        table.compact()
        yield size(uri)
        assert stored(uri, "v")["compression"] == compression

    for packed, plain in zip(sizes("zstd"), sizes("none"), strict=True):
        assert packed < plain / 4

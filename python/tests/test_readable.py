"""Whatever is written, with whatever encoding, is read back by us and by pylance."""

import itertools
from datetime import timedelta

import lance
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pytest

import lance_nd
from arrow_rows import as_batch
from effort import effort
from plans import metric

NUMBERS = [pa.int8(), pa.uint8(), pa.int16(), pa.uint32(), pa.int64(), pa.uint64()]
NUMBERS += [pa.float16(), pa.float32(), pa.float64()]
TIMES = [pa.timestamp("us"), pa.duration("ns"), pa.date32()]
TEXTS = [pa.utf8(), pa.large_utf8(), pa.binary()]
OTHERS = [pa.bool_(), pa.decimal128(20, 2), pa.binary(3), pa.binary(300)]
TYPES = [*NUMBERS, *TIMES, *TEXTS, *OTHERS, pa.list_(pa.int32()), pa.list_(pa.utf8())]

CHOICES = {
    "compression": [None, "none", "lz4", "zstd"],
    "byte_stream_split": [None, "off", "on", "auto"],
    "rle_threshold": [None, 0.0, 1.0],
}
LAYOUTS = [None, "fullzip", "miniblock"]
# Lance cuts a page at 2**15 or 2**16 items, if some row in it has none.
LENGTHS = [1, 2, 100, 1024, 5000, 2**15, 2**15 + 1, 45_000, 2**16, 70_000]


def texts(chance, numbers):
    """Mostly short, and often with a few long ones, which change Lance's layout."""
    short = pc.cast(pa.array(numbers), pa.utf8())
    longest = chance.choice([0, 0, 255, 256, 300, 40_000, 200_000])
    is_long = np.zeros(len(numbers), bool)
    is_long[chance.integers(0, len(numbers) or 1, 3 * bool(longest and len(numbers)))] = True
    long = pa.array([chance.bytes(longest // 2).hex()] * is_long.sum(), pa.utf8())
    return pc.replace_with_mask(short, is_long, long)


def values(chance, kind, count):
    numbers = chance.integers(0, chance.choice([1, 3, 100, 2**40]), count)
    if chance.random() < 0.3:
        numbers.sort()
    if pa.types.is_list(kind):
        offsets = np.concatenate([[0], np.cumsum(chance.integers(0, 3, count))])
        found = pa.ListArray.from_arrays(offsets, values(chance, kind.value_type, offsets[-1]))
    elif kind in TEXTS:
        found = texts(chance, numbers).cast(kind)
    elif pa.types.is_fixed_size_binary(kind):
        content = np.repeat(numbers.astype("uint8"), kind.byte_width)
        found = pa.Array.from_buffers(kind, count, [None, pa.py_buffer(content)])
    elif kind in TIMES:
        found = pa.array((numbers % 2**20).astype(f"int{kind.bit_width}")).cast(kind)
    elif pa.types.is_decimal(kind):
        found = pa.array(numbers.astype("int32")).cast(kind)
    else:
        wrapped = numbers % 2000 if kind == pa.float16() else numbers
        found = pa.array(wrapped.astype(kind.to_pandas_dtype()))
    is_null = chance.random(count) < chance.choice([0, 0, 0, 0.01, 0.9, 1])
    return found.take(pa.array(np.arange(count), mask=is_null))


def datasets(chance, kind, largest):
    """For each dataset the values of `v`, or None, and those of a list among its attributes."""
    lengths = [int(n) for n in chance.choice(LENGTHS, chance.integers(1, 4))] + [largest]
    lengths += [None] * chance.choice([0, 1, 1, 3]) + [0] * chance.choice([0, 0, 1, 2])
    chance.shuffle(lengths)
    if chance.random() < 0.15:
        run = chance.integers(len(lengths) + 1)
        lengths[run:run] = [None] * 40_000
    rows = []
    for length in lengths:
        has_attr = length is not None and chance.random() < 0.3
        attr = values(chance, pa.int16(), chance.choice(LENGTHS)) if has_attr else None
        rows.append((None if length is None else values(chance, kind, length), attr))
    return rows


def assert_holds(column, rows):
    assert column.is_null().to_pylist() == [part is None for part, _ in rows]
    for found, (part, attr) in zip(column.drop_null(), present(rows), strict=True):
        assert found["values"].values.equals(part)
        assert found["dim_sizes"].as_py() == [len(part)]
        assert attr is None or found["attrs"]["list"].values.equals(attr)


def present(rows):
    return [row for row in rows if row[0] is not None]


def assert_all_read(uri, rows, kind, monkeypatch):
    assert_holds(lance.dataset(uri).to_table(["v"])["v"], rows)
    one_partition = {"settings": {"target_partitions": 1}}
    datasets = lance_nd.sql(f"SELECT v FROM nd_datasets('{uri}')", **one_partition)
    assert_holds(datasets.to_arrow()["v"], rows)
    assert lance_nd.open(uri).verify()["datasets"] == len(rows)
    if pa.types.is_list(kind):
        return
    # The second query reads parts of large rows.
    for switch, first in itertools.product(["on", "off"], [0, 3000]):
        monkeypatch.setenv("LANCE_ND_PAGE_DECODER", switch)
        query = f"SELECT v FROM nd_points('{uri}', 'v') WHERE _index_x >= {first}"
        found = lance_nd.sql(query, **one_partition).to_arrow()["v"].combine_chunks()
        assert found.cast(kind).equals(pa.concat_arrays([p[first:] for p, _ in present(rows)]))


@pytest.mark.parametrize("seed", range(effort(len(TYPES) * len(LAYOUTS), 1200)))
def test_any_rows_in_any_encoding_read_back(uri, seed, monkeypatch):
    chance = np.random.default_rng(seed)
    kind, layout = TYPES[seed % len(TYPES)], LAYOUTS[seed // len(TYPES) % len(LAYOUTS)]
    options = {name: choices[chance.integers(len(choices))] for name, choices in CHOICES.items()}
    options["compression_level"] = 1 if options["compression"] == "zstd" and seed % 2 else None
    options["structural_encoding"] = layout
    if layout is None and seed % 3:
        options = {}
    options = {name: value for name, value in options.items() if value is not None}
    is_huge = seed % 23 == 0 and kind != pa.binary(300)
    rows = datasets(chance, kind, 2_200_000 if is_huge else 70_000)
    print(kind, options, [None if part is None else len(part) for part, _ in rows[:20]])

    cut = chance.integers(1, len(rows))
    with lance_nd.create(uri, stats=True, column_defaults=options) as writer:
        writer.write(as_batch(rows[:cut], kind))
        writer.write(as_batch(rows[cut:], kind))
    assert_all_read(uri, rows, kind, monkeypatch)

    if seed % 4 == 0:
        more = [(None, None), present(rows)[0]]
        with lance_nd.append(uri) as writer:
            writer.write(as_batch(more, kind))
        writer.table.compact()
        writer.table.cleanup_old_versions(timedelta(0))
        assert_all_read(uri, rows + more, kind, monkeypatch)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_widening_beside_an_absent_variable_reads_back(uri, layout, monkeypatch):
    rows = [(pa.array(np.arange(70_000, dtype="int32")), None), (None, None)]
    options = {"structural_encoding": layout} if layout else {}
    with lance_nd.create(uri, stats=True, column_defaults=options) as writer:
        writer.write(as_batch(rows, pa.int32()))
    writer.table.widen("v", pa.float64())
    wide = [(rows[0][0].cast(pa.float64()), None), rows[1]]
    assert_all_read(uri, wide, pa.float64(), monkeypatch)


def test_we_read_the_mixed_pages_that_pylance_writes_and_cannot_read(uri):
    large = (pa.array(np.arange(1_200_000.0)), None)
    batches = [as_batch(rows, pa.float64()) for rows in ([large], [(None, None), large])]
    schema = batches[0].schema.with_metadata({"lance_nd:format": "1"})
    reader = pa.RecordBatchReader.from_batches(schema, batches)
    lance.write_dataset(reader, uri, data_storage_version="2.2")
    found = lance_nd.sql(f"SELECT v FROM nd_datasets('{uri}')").to_arrow()["v"]
    assert_holds(found, [large, (None, None), large])


@pytest.mark.parametrize(
    ("layout", "switch", "falls_back"),
    [("miniblock", "on", False), ("miniblock", "off", True), ("fullzip", "on", True)],
)
def test_reads_that_are_left_to_lance_are_counted(uri, layout, switch, falls_back, monkeypatch):
    with lance_nd.create(uri, column_defaults={"structural_encoding": layout}) as writer:
        writer.write(as_batch([(pa.array(np.arange(500.0)), None)], pa.float64()))
    monkeypatch.setenv("LANCE_ND_PAGE_DECODER", switch)
    query = f"SELECT sum(v) FROM nd_points('{uri}', 'v')"
    assert (metric(query, "decoder_fallbacks") > 0) == falls_back


@pytest.mark.parametrize(
    ("kind", "options", "form"),
    [
        (pa.float32(), {}, "noise"),
        (pa.float32(), {"compression": "lz4", "byte_stream_split": "on"}, "noise"),
        (pa.int16(), {}, "nulls"),
        (pa.int8(), {}, "runs"),
        (pa.int8(), {}, "constant end"),
    ],
)
def test_a_row_that_is_longer_than_a_page_reads_back(uri, kind, options, form, monkeypatch):
    chance, count = np.random.default_rng(0), effort(1, 3) * 2**22 + 1234
    numbers = chance.integers(0, 100 if kind == pa.int8() else 10_000, count)
    if form == "runs":
        numbers = np.repeat(numbers[: count // 7], 7)
    elif form == "constant end":
        numbers[2**21 :] = 3
    is_null = chance.random(len(numbers)) < 0.1 if form == "nulls" else None
    rows = [(pa.array(numbers.astype(kind.to_pandas_dtype()), mask=is_null), None)]
    with lance_nd.create(uri, stats=True, column_defaults=options) as writer:
        writer.write(as_batch(rows, kind))
    assert_all_read(uri, rows, kind, monkeypatch)

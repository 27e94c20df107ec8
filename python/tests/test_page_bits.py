"""Every encoding that the writer chooses gives back every bit, to us and to pylance."""

import lance
import numpy as np
import pyarrow as pa
import pytest

import lance_nd
from arrow_rows import as_batch
from effort import effort
from page_samples import SAMPLES, encodings, scrambled
from plans import metric

CASES = [(make, width) for make, (widths, _) in SAMPLES.items() for width in widths]
ONE_PARTITION = {"settings": {"target_partitions": 1}}


def bits(values):
    """Floats as the integers of their bits, which compare exactly."""
    is_float = pa.types.is_floating(values.type)
    return values.view(f"uint{values.type.bit_width}") if is_float else values


def assert_bits(column, parts):
    assert len(column) == len(parts)
    for found, part in zip(column, parts, strict=True):
        assert found.is_valid == (part is not None)
        assert part is None or bits(found["values"].values).equals(bits(part))


def cut_into_rows(chance, values, has_gaps):
    ends = np.sort(chance.integers(0, len(values), chance.choice([1, 3, 40])))
    if has_gaps:
        values = values.take(pa.array(range(len(values)), mask=chance.random(len(values)) < 1e-3))
    starts, ends = [0, *ends], [*ends, len(values)]
    parts = [values[start:end] for start, end in zip(starts, ends, strict=True)]
    for gap in [None, None, values[:0]] * has_gaps:
        parts.insert(chance.integers(len(parts) + 1), gap)
    return parts


@pytest.mark.parametrize("seed", range(effort(2, 40)))
@pytest.mark.parametrize(("make", "width"), CASES, ids=[f"{m.__name__}{w}" for m, w in CASES])
def test_every_bit_comes_back(uri, make, width, seed):
    chance = np.random.default_rng([seed, width, *make.__name__.encode()])
    values = pa.array(make(scrambled(int(chance.integers(40_000, 70_000)), seed), width))
    parts = cut_into_rows(chance, values, has_gaps=seed % 2 == 1)
    with lance_nd.create(uri, stats=True) as writer:
        writer.write(as_batch([(part, None) for part in parts], values.type))
    # Over many seeds, a close choice falls both ways.
    if seed < 2:
        assert encodings(uri, "v.values") == [SAMPLES[make][1]]

    whole = f"SELECT v FROM nd_datasets('{uri}')"
    assert_bits(lance_nd.sql(whole, **ONE_PARTITION).to_arrow()["v"], parts)
    # In the points view NaN is NULL. A condition on the index reads a part of each large row.
    for first in (0, 2000):
        query = f"SELECT v FROM nd_points('{uri}', 'v') WHERE _index_x >= {first}"
        found = lance_nd.sql(query, **ONE_PARTITION).to_arrow()["v"].combine_chunks()
        expected = pa.concat_arrays([part[first:] for part in parts if part is not None])
        if pa.types.is_floating(values.type):
            floats = expected.to_numpy(zero_copy_only=False)
            expected = pa.array(floats, mask=np.isnan(floats))
        assert bits(found.cast(values.type)).equals(bits(expected))
    if width:
        assert metric(query, "decoder_fallbacks") == 0

    other = lance.dataset(uri)
    assert_bits(other.to_table()["v"], parts)
    rows = chance.permutation(len(parts))[:5].tolist()
    assert_bits(other.take(rows)["v"], [parts[row] for row in rows])
    odd = [part for part in parts if part is not None and len(part) % 2]
    assert_bits(other.to_table(filter="array_length(v.values) % 2 = 1")["v"], odd)

    with lance_nd.append(uri) as writer:
        writer.write(as_batch([(values[:9], None)], values.type))
    assert lance.dataset(uri).optimize.compact_files().fragments_removed == 2
    assert_bits(lance.dataset(uri).to_table()["v"], [*parts, values[:9]])
    assert_bits(lance_nd.sql(whole, **ONE_PARTITION).to_arrow()["v"], [*parts, values[:9]])


@pytest.mark.parametrize("kind", [pa.float32(), pa.utf8(), pa.bool_()], ids=str)
@pytest.mark.parametrize("gap", [None, []], ids=["absent", "empty"])
def test_long_gaps_between_rows_come_back(uri, kind, gap):
    """No page has so many rows without items, so one has none at all."""
    some = pa.array([1, None, 0] * 50).cast(kind)
    gap = None if gap is None else some[:0]
    parts = [None, some, *[gap] * 70_000, some[:1], gap]
    with lance_nd.create(uri) as writer:
        writer.write(as_batch([(part, None) for part in parts], kind))
    assert {"constant"} in encodings(uri, "v.values")

    def as_lists(parts):
        return [None if part is None else part.to_pylist() for part in parts]

    ours = lance_nd.sql(f"SELECT v FROM nd_datasets('{uri}')", **ONE_PARTITION).to_arrow()
    rows = [1, 40_000, 70_002]
    for found, expected in [
        (ours, parts),
        (lance.dataset(uri).to_table(), parts),
        (lance.dataset(uri).take(rows), [parts[row] for row in rows]),
    ]:
        assert [row and row["values"] for row in found["v"].to_pylist()] == as_lists(expected)
    query = f"SELECT v FROM nd_points('{uri}', 'v')"
    found = lance_nd.sql(query, **ONE_PARTITION).to_arrow()["v"]
    assert found.to_pylist() == [*some.to_pylist(), some[0].as_py()]

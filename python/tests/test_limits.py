"""Input past the documented limits, or plain garbage, is refused without harm."""

import os
import random
import resource
import signal

import numpy as np
import psutil
import pyarrow as pa
import pytest
import xarray as xr

import lance_nd
from casts import cast, create, names, save
from effort import effort
from processes import in_process


def one_array(values, dims, sizes, name="v"):
    kind = pa.struct(
        [
            ("values", pa.list_(pa.float64())),
            ("dim_names", pa.list_(pa.string())),
            ("dim_sizes", pa.list_(pa.uint32())),
        ]
    )
    field = pa.field(name, kind, metadata={"ARROW:extension:name": "nd_arrow.array"})
    row = {"values": values, "dim_names": dims, "dim_sizes": sizes}
    return pa.RecordBatch.from_pylist([{name: row}], pa.schema([field]))


def rank(count):
    return one_array([1.0], [f"d{n}" for n in range(count)], [1] * count)


def wide(count):
    column = one_array([1.0], [], [])
    fields = [column.schema[0].with_name(f"v{n}") for n in range(count)]
    return pa.record_batch([column[0]] * count, schema=pa.schema(fields))


def two_sizes():
    short, long = one_array([1.0] * 2, ["x"], [2]), one_array([1.0] * 3, ["x"], [3], "w")
    return short.append_column(long.schema[0], long[0])


BAD_DATA = {
    "size 2 in variable 'v', but size 3 in 'w'": two_sizes,
    "NUL character": lambda: cast("b", **{"a\0": 1}),
    "do not match the 1 values": lambda: one_array([1.0], ["x"], [2**32 - 1]),
    # In 64 bits, this product wraps round to the number of values.
    "do not match the 0 values": lambda: one_array([], list("abcd"), [2**16] * 4),
    "appears twice": lambda: one_array([1.0], ["x", "x"], [1, 1]),
    "empty name": lambda: one_array([1.0], [""], [1]),
    "null name or size": lambda: one_array([1.0], ["x"], [None]),
    "values is null": lambda: one_array(None, [], []),
    "2 dimension names, but 1 sizes": lambda: one_array([1.0], ["x", "y"], [1]),
    "limit is 64": lambda: rank(65),
    "at most 20000 variables": lambda: wide(20_001),
    "2147483647": lambda: xr.Dataset({"v": (("x", "y"), np.broadcast_to(1.0, (2**20, 2**20)))}),
}
BAD_FILTERS = {
    "recursion limit": "(" * 10_000 + "true" + ")" * 10_000,
    "nested over 500 deep": " OR ".join(["temp.attrs.units = 'K'"] * 600),
    "more than 50000 words": "1" + " + 1" * 100_000 + " > 0",
    "longer than": f"temp.attrs.units = '{'K' * 5_000_000}'",
}


def refusals_under_a_memory_cap(uri):
    table = lance_nd.open(uri)
    names(table)
    cap = psutil.Process().memory_info().vms + (2 << 30)
    resource.setrlimit(resource.RLIMIT_AS, (cap, cap))
    with lance_nd.append(uri) as writer:
        for cause, make in BAD_DATA.items():
            with pytest.raises((lance_nd.LanceNdError, ValueError), match=cause):
                writer.write(make())
    for cause, text in BAD_FILTERS.items():
        for call in (table.delete, lambda t: table.scan(filter=t), lambda t: table.scan(prune=t)):
            with pytest.raises(lance_nd.LanceNdError, match=cause):
                call(text)
        with pytest.raises(lance_nd.LanceNdError):
            lance_nd.sql(f"SELECT * FROM nd_delete('{uri}', $$({text}) AND missing$$)")


def test_input_past_the_limits_is_refused_under_a_memory_cap(uri):
    create(uri, cast("a"), stats=True)
    in_process(refusals_under_a_memory_cap, uri)
    assert lance_nd.open(uri).version == 1


def test_input_at_the_limits_works(uri):
    table = create(uri, rank(64), stats=True)
    assert next(table.scan())["v"].shape == (1,) * 64
    chain = " OR ".join(f"array_length(v.dim_sizes) = {n}" for n in range(490))
    assert len(list(table.scan(filter=chain))) == 1
    chain = " OR ".join(f"v.values = {n}" for n in range(2, 490))
    assert list(table.scan(prune=chain)) == []
    assert len(list(table.scan(filter="(" * 40 + "true" + ")" * 40))) == 1
    members = ", ".join(str(-n) for n in range(60_000))
    assert list(table.scan(prune=f"v.values IN ({members})")) == []


def test_an_in_list_of_ten_thousand_keys(uri, tmp_path):
    paths = [save(cast(name), tmp_path / f"{name}.nc").resolve() for name in "abc"]
    lance_nd.ingest(paths, uri, workers=1)
    keys = [f"/archive/of/floats/{n:040}.nc" for n in range(9_998)] + paths[1:]
    condition = f"_key IN ({', '.join(repr(str(key)) for key in keys)})"
    counted = lance_nd.sql(f"SELECT count(*) AS n FROM nd_datasets('{uri}') WHERE {condition}")
    assert counted.to_arrow()["n"].to_pylist() == [2]
    table = lance_nd.open(uri)
    assert names(table, filter=condition) == ["b", "c"]
    assert (table.delete(condition), names(table)) == (2, ["a"])


OPERANDS = """temp temp.values flag.values when.values temp.attrs.units temp.dim_sizes temp.attrs
    __global_attrs__ __global_attrs__.name `__stats__:temp`.max _key missing temp.values[1] NULL
    true 0 -0.0 1.5 1e999 -9223372036854775808 18446744073709551616 '' '1' 'é' '2026-13-45'
    '9999-12-31' [] [1,NULL] x'ff' N'a' $1 ? * DATE'2026-01-01' INTERVAL'1'DAY TIMESTAMP'1-1-1'"""
FORMS = """{} = {}; {} < {}; {} >= {}; {} != {}; {} AND {}; {} OR {}; NOT {}; ({}); -{}; {} / {};
    {} % {}; {} * {}; {} || {}; {} BETWEEN {} AND {}; {} NOT BETWEEN {} AND {}; {} IN ({}, {});
    {} IS NULL; {} IS TRUE; {} LIKE {}; CAST({} AS TINYINT); {}::timestamp; {}[{}]; {}.{}; {} {};
    array_has({}, {}); nd_any({}, {}, {}); nd_max({}); nd_value({}, {}); nd_isel({}, {}, {}, {});
    CASE WHEN {} THEN {} END; {} = ANY({})"""


def random_predicate(chance, depth):
    if depth == 0 or chance.random() < 0.2:
        return chance.choice(OPERANDS.split())
    form = chance.choice(FORMS.split(";")).strip()
    return form.format(*(random_predicate(chance, depth - 1) for _ in range(form.count("{}"))))


def test_random_predicates_give_rows_or_a_plain_error(uri):
    when = np.datetime64("2026-01-01", "ns")
    rows = [cast(name).assign(flag=("level", list("1124")), when=when) for name in "ab"]
    table = create(uri, rows, stats=True)
    ways = [
        lambda text: list(table.scan(filter=text)),
        lambda text: list(table.scan(prune=text)),
        lambda text: lance_nd.sql(f"SELECT 1 FROM t WHERE {text}", tables={"t": table}).to_arrow(),
        lambda text: lance_nd.sql(
            f"SELECT 1 FROM t WHERE {text.replace('.values', '')}",
            tables={"t": table.points("temp")},
        ).to_arrow(),
    ]
    chance, answered, panics = random.Random(1), 0, []
    for _ in range(effort(200, 10_000)):
        text = random_predicate(chance, chance.choice([1, 1, 2, 3]))
        for way in ways:
            try:
                way(text)
                answered += 1
            except lance_nd.LanceNdError as error:
                if "internal error:" in str(error) or "panic" in str(error):
                    panics.append((text, str(error)))
    assert panics == []
    assert answered > 10


def fork_after_use(uri):
    table = create(uri, cast("a"))
    writer = lance_nd.append(uri, target_fragment_bytes=1, write_parallelism=1)
    writer.write([cast("b"), cast("c")])
    calls = [
        lambda: lance_nd.open(uri),
        lambda: names(table),
        lambda: lance_nd.sql("SELECT 1").to_arrow(),
        writer.finish,
    ]
    if (child := os.fork()) == 0:
        signal.alarm(60)
        refused = 0
        for call in calls:
            try:
                call()
            except lance_nd.LanceNdError as error:
                refused += "spawn" in str(error)
        os._exit(refused)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == len(calls)
    return names(writer.finish())


def test_a_forked_child_gets_an_error_and_leaves_its_parents_writer_alone(uri):
    assert in_process(fork_after_use, uri) == ["a", "b", "c"]

"""CF's ragged arrays in the points view give the rows that NumPy builds from counts and indexes."""

import duckdb
import netCDF4
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import lance_nd
from casts import append, create
from cluster_servers import SPLIT
from effort import effort
from plans import metric, rows
from ragged_samples import COLUMNS, FORMS, flattened, random_dataset
from raw_files import add, ingest_both_ways

QUERIES = [
    f"SELECT {', '.join(COLUMNS)} FROM t",
    "SELECT temp, salt, day FROM t WHERE lat > {a}",
    "SELECT temp, name FROM t WHERE lat + lon < {a} AND z <> {b}",
    "SELECT temp, lat FROM t WHERE lat IS NULL OR day > {a}",
    "SELECT count(*) FROM t WHERE lat IS NOT NULL",
    "SELECT z, lat * day + band FROM t WHERE salt > {a} OR coalesce(band, lon) < {b}",
    "SELECT z, lat FROM t WHERE salt <= {a} AND name <> 'b'",
    "SELECT min(lat), max(lat), max(day), min(salt) FROM t",
    "SELECT count(salt), count(*) FROM t",
    "SELECT name, lat, count(*), sum(temp), sum(salt), max(day) FROM t GROUP BY 1, 2",
    "SELECT upper(name), day + lat, band, sum(temp) FROM t WHERE lon <> {a} GROUP BY 1, 2, 3",
    "SELECT lat FROM t ORDER BY lat DESC NULLS FIRST LIMIT 3",
    "SELECT salt FROM t ORDER BY salt NULLS FIRST LIMIT 40",
    "SELECT lat FROM t ORDER BY lat NULLS LAST LIMIT 3",
    "SELECT temp, lat FROM t JOIN (VALUES ({a}.0), ({b}.0)) AS v (x) ON lat = x",
    "SELECT temp, sum(temp) OVER (PARTITION BY name, lat) FROM t",
]

DISAGREE = "'again'.* disagree on the instance of a sample"


def in_order(found):
    return sorted(found, key=lambda row: [(it is None, it or 0) for it in row])


def assert_answers(uri, datasets, rng, run=lance_nd.sql, **options):
    frames = [flattened(it, "temp").reindex(columns=COLUMNS) for it in datasets]
    flat = pd.concat([it.astype({"name": object}) for it in frames if len(it)])
    flat = flat.astype({name: "string" if name == "name" else float for name in COLUMNS})
    duck = duckdb.connect(config={"autoinstall_known_extensions": False})
    duck.register("t", flat)
    for query in QUERIES:
        query = query.format(a=rng.integers(-9, 10), b=rng.integers(-9, 10))
        result = run(query.replace("FROM t", f"FROM nd_points('{uri}', 'temp')"), **options)
        found = zip(*result.to_arrow().to_pydict().values(), strict=True)
        assert in_order(found) == in_order(duck.sql(query).fetchall()), query


def random_table(uri, rng, forms, scale=1):
    """Its datasets that are not deleted. They have every column between them."""
    datasets = [random_dataset(rng, form, scale) for form in forms]
    complete = random_dataset(rng, "plain").isel(obs=[]).assign(salt=("obs", []), band=("obs", []))
    datasets.append(complete)
    for number, dataset in enumerate(datasets):
        dataset.attrs["number"] = number
    first = rng.integers(1, len(datasets))
    create(uri, datasets[:first], stats=bool(rng.integers(2)), casting="lossless")
    table = append(uri, datasets[first:], casting="lossless")
    deleted = rng.integers(len(forms))
    table.delete(f"__global_attrs__.number = {deleted}")
    return datasets[:deleted] + datasets[deleted + 1 :]


@pytest.mark.parametrize("seed", range(effort(28, 700)))
def test_random_tables(uri, seed):
    rng = np.random.default_rng(seed)
    forms = rng.choice(FORMS, 12) if seed % 2 else [FORMS[seed % len(FORMS)]] * 6
    settings = SPLIT | {
        "target_partitions": rng.integers(1, 5),
        "batch_size": rng.choice([3, 8192]),
    }
    assert_answers(uri, random_table(uri, rng, forms), rng, settings=settings)


@pytest.mark.parametrize("form", ["two-level", "own samples"])
def test_datasets_that_are_read_in_parts(uri, form):
    rng = np.random.default_rng(5)
    datasets = random_table(uri, rng, [form] * 4, scale=12_000)
    assert max(it["temp"].size for it in datasets) > 2**15
    assert_answers(uri, datasets, rng)


def test_on_a_cluster(uri, cluster):
    rng = np.random.default_rng(1)
    assert_answers(uri, random_table(uri, rng, FORMS * 2), rng, run=cluster.sql)


def test_the_real_files(corpus, tmp_path):
    files = sorted([*corpus.glob("cf_geometries/*.nc"), *corpus.glob("imos_moorings/*.nc")])
    uri, compared = str(tmp_path / "all.lance"), 0
    lance_nd.ingest(files, uri, key=lambda path: path.name)
    for file in files:
        with netCDF4.Dataset(file) as raw:
            all_own = raw.variables.values()
            if not any(
                {"sample_dimension", "instance_dimension"} & {*v.ncattrs()} for v in all_own
            ):
                continue
            raw.set_auto_chartostring(False)
            numbers = {
                name: (v.dimensions, np.ma.filled(v[:].astype(float), np.nan), v.__dict__)
                for name, v in raw.variables.items()
                if v.dtype != str
                and v.dtype.kind in "iuf"
                and "since" not in getattr(v, "units", "")
                if not {"valid_min", "valid_max"} & {*v.ncattrs()} or name.lower()[:3] == "lat"
            }
        dataset = xr.Dataset({name: xr.Variable(*parts) for name, parts in numbers.items()})
        anchor = max(dataset.variables, key=lambda name: dataset[name].size)
        expected = flattened(dataset, anchor)
        assert any(dataset[name].dims not in [(), dataset[anchor].dims] for name in expected)
        listed = ", ".join(f'"{name}"' for name in expected)
        query = f"SELECT {listed} FROM nd_points('{uri}', '{anchor}') WHERE _key = $1"
        found = lance_nd.sql(query, params=[file.name]).to_pandas()
        pd.testing.assert_frame_equal(found.astype(float), expected, obj=file.name)
        compared += 1
    assert compared == 6


def casts(counts=(2, 0, 3), samples=5, **more):
    variables = {
        "size": ("cast", np.array(counts), {"sample_dimension": "obs"}),
        "lat": ("cast", 10.0 * np.arange(1, len(counts) + 1)),
        "temp": ("obs", np.arange(float(samples))),
    }
    return xr.Dataset(variables | more)


def tracks(indexes):
    owner = "obs", np.array(indexes), {"instance_dimension": "cast"}
    return casts(samples=len(indexes), owner=owner).drop_vars("size")


def salted(counts, samples=None):
    size = "cast", np.array(counts), {"sample_dimension": "salt_obs"}
    return casts(salt_size=size, salt=("salt_obs", 30.0 + np.arange(samples or sum(counts))))


def recounted(counts, dim="obs"):
    return {"again": ("cast", np.array(counts), {"sample_dimension": dim})}


def indexed(indexes, samples="obs", instances="cast"):
    return {"again": (samples, np.array(indexes), {"instance_dimension": instances})}


def stations(direct):
    """Two levels, and beside them an index from the samples straight to the stations."""
    home = "cast", [1, 1, 0], {"instance_dimension": "station"}
    return casts(home=home, lat=("station", [10.0, 20.0]), **indexed(direct, instances="station"))


def column(uri, name, options=""):
    return [it for (it,) in rows(f"SELECT {name} FROM nd_points('{uri}', 'temp'{options})")]


def test_the_anchor_may_be_left_out(uri):
    create(uri, casts())
    assert rows(f"SELECT temp FROM nd_points('{uri}') WHERE lat > 15") == [(2,), (3,), (4,)]


def test_a_single_instance_or_sample_is_not_spread_over_the_others(uri):
    one = casts([1, 0, 1], 3).assign(salted([0, 0, 1])[["salt", "salt_size"]])
    create(uri, [casts([2], 3), one], stats=True)
    assert column(uri, "lat") == [10, 10, None, 10, 30, None]
    assert column(uri, "salt") == [None, None, None, None, 30, None]


def test_a_default_fill_that_is_stored_as_a_number_is_missing(uri):
    fill = netCDF4.default_fillvals["i4"]
    create(uri, [casts([2, fill, 1], 3), tracks([1, fill])])
    assert column(uri, "lat") == [10, 10, 30, 20, None]


@pytest.mark.parametrize("options", ["", ", {'misfit': 'null'}"])
@pytest.mark.parametrize(
    ("dataset", "name", "message"),
    [
        (casts([2, 1, 3]), "lat", "the counts in 'size' add up to 6, which is more than 'obs' has"),
        (casts([2, -1, 3]), "lat", "'size' has the value -1, which is no count"),
        (casts([2, 0.5, 1]), "lat", "'size' has the value 0.5, which is no count"),
        (casts([2**31 - 1] * 3), "lat", "the counts in 'size' add up to 6442450941"),
        (tracks([0, 3]), "lat", "'owner' has the index 3, but 'cast' has the size 3"),
        (tracks([0, -1]), "lat", "'owner' has the value -1, which is no index"),
        (tracks([0, np.inf]), "lat", "'owner' has the value inf"),
        (salted([2, 0, 3], 4), "salt", "'salt_size' add up to 5, but 'salt_obs' has the size 4"),
        (casts(**recounted([3, 0, 2])), "lat", DISAGREE),
        (tracks([0, 2, 2]).assign(recounted([2, 0, 1])), "lat", DISAGREE),
        (salted([2, 0, 0], 3).assign(recounted([0, 0, 3], "salt_obs")), "salt", DISAGREE),
        (salted([2, 0, 3]).assign(indexed([2, 2, 2, 0, 0])), "salt", DISAGREE),
        (salted([2, 0, 3]).assign(indexed([2, 2, 2, 0, 0], "salt_obs")), "salt", DISAGREE),
        (stations([0, 0, 1, 1, 1]), "lat", DISAGREE),
    ],
)
def test_counts_and_indexes_that_do_not_fit(tmp_path, uri, dataset, name, message, options):
    salted([2, 0, 3]).to_netcdf(tmp_path / "a.nc")
    dataset.to_netcdf(tmp_path / "b.nc")
    lance_nd.ingest(tmp_path.glob("*.nc"), uri, key=lambda path: path.name)
    with pytest.raises(lance_nd.LanceNdError, match=rf"dataset . \('b.nc'\).*'{name}'.*{message}"):
        column(uri, name, options)
    assert len(column(uri, "temp")) == 5 + dataset.sizes["obs"]
    assert rows(f"SELECT count({name}) FROM nd_points('{uri}', 'temp') WHERE _key = 'a.nc'") == [
        (5,)
    ]


def test_counts_and_indexes_that_agree(uri):
    create(uri, [casts(**recounted([2, 0, 3])), tracks([0, 2, 2]).assign(recounted([1, 0, 2]))])
    lined_up = salted([2, 0, 3]).assign(indexed([0, 0, 2, 2, 2], "salt_obs"))
    append(uri, [stations([1, 1, 0, 0, 0]), lined_up], casting="lossless")
    lat = [10, 10, 30, 30, 30]
    assert column(uri, "lat") == [*lat, 10, 30, 30, 20, 20, 10, 10, 10, *lat]
    assert column(uri, "salt") == [None] * 13 + [30, 31, 32, 33, 34]


def test_other_counts_are_a_misfit(uri):
    create(uri, [salted([2, 4, 0]), salted([2, 0, 2])])
    message = "dataset 1 .*instance 2 has 2 samples by 'salt_size', and 3 by 'size'.*misfit"
    with pytest.raises(lance_nd.LanceNdError, match=message):
        column(uri, "salt")
    assert column(uri, "salt", ", {'misfit': 'null'}") == [30, 31] + [None] * 8


def test_a_variable_without_the_attribute_is_no_link(uri):
    create(uri, [casts(), casts().assign(size=("cast", [2, 0, 3]))])
    with pytest.raises(lance_nd.LanceNdError, match=r"dataset 1 .*do not fit the anchor"):
        column(uri, "lat")


def test_links_in_a_group_name_its_own_dimensions(tmp_path):
    with netCDF4.Dataset(tmp_path / "a.nc", "w") as file:
        group = file.createGroup("g")
        add(group, "temp", "f8", [1, 2, 3], ["obs"])
        add(group, "size", "i4", [2, None, 1], ["cast"], sample_dimension="obs")
        add(group, "lat", "f8", [10, 20, 30], ["cast"])
    uri = ingest_both_ways(tmp_path / "a.nc", chunks={"g/obs": 2, "g/cast": 1})
    assert rows(f"""SELECT "g/lat" FROM nd_points('{uri}', 'g/temp')""") == [(10,), (10,), (30,)]


@pytest.mark.filterwarnings("ignore:no file that was read has the chunk dimensions")
@pytest.mark.parametrize("form", [form for form in FORMS if form != "plain"])
@pytest.mark.parametrize("dim", ["obs", "profile", "station", "salt_obs"])
def test_a_file_that_is_ingested_in_chunks_stays_right(tmp_path, form, dim):
    dataset = random_dataset(np.random.default_rng(11), form, scale=2).drop_vars("name")
    dataset.to_netcdf(tmp_path / "a.nc")
    uri = ingest_both_ways(tmp_path / "a.nc", chunks={dim: 2})
    assert (lance_nd.open(uri).count_rows() > 1) == (dim == "obs" and form != "own samples")
    expected = flattened(dataset, "temp")
    listed = ", ".join(expected)
    found = lance_nd.sql(f"SELECT {listed} FROM nd_points('{uri}', 'temp')").to_pandas()
    found, expected = (
        it.astype(float).sort_values(list(it), ignore_index=True) for it in (found, expected)
    )
    pd.testing.assert_frame_equal(found, expected)


def test_chunks_from_the_writer_are_right_or_refused(tmp_path):
    dataset = casts([1, 1, 0], 4).set_coords(["size", "lat"]).chunk(obs=2, cast=2)
    for name, dims in {"samples": ["obs"], "both": ["obs", "cast"]}.items():
        with lance_nd.create(tmp_path / name) as writer:
            writer.write(dataset, chunks=dims, keep_coords=True)
    assert column(tmp_path / "samples", "lat") == [10, 20, None, None]
    with pytest.raises(lance_nd.LanceNdError, match=r"chunk along 'cast', which 'size' needs"):
        column(tmp_path / "both", "lat")


@pytest.mark.parametrize("dataset", [casts([900, 0, 700], 1600), tracks([0, 2] * 800)])
def test_a_condition_is_tested_once_for_each_instance(uri, dataset):
    create(uri, dataset)
    seen = []
    functions = {"noted": lambda lat: seen.extend(lat) or lat}
    query = f"SELECT count(temp) FROM nd_points('{uri}', 'temp') WHERE noted(lat) > 20"
    assert rows(query, functions=functions) == [((flattened(dataset, "temp").lat > 20).sum(),)]
    assert seen == [10, 30]


def test_only_the_samples_of_matching_instances_are_read(uri):
    rng, counts = np.random.default_rng(0), np.full(500, 1000)
    salt = np.where(np.arange(500) % 2, counts, 0)
    dataset = casts(counts, counts.sum()).assign(
        temp=("obs", rng.random(counts.sum())),
        salt_size=("cast", salt, {"sample_dimension": "salt_obs"}),
        salt=("salt_obs", rng.random(salt.sum())),
    )
    create(uri, dataset)
    query = f"SELECT sum(temp), sum(salt) FROM nd_points('{uri}', 'temp')"
    assert metric(f"{query} WHERE lat <= 40", "bytes_read") < metric(query, "bytes_read") / 10
    expected = dataset["temp"][:4000].sum(), dataset["salt"][:2000].sum()
    np.testing.assert_allclose(rows(f"{query} WHERE lat <= 40")[0], expected)

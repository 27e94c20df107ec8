"""`ingest` on real collections, against xarray."""

from itertools import chain
from pathlib import Path

import pytest
import xarray as xr
from click.testing import CliRunner

import lance_nd
from both_paths import assert_same_tables, natively, through_xarray
from casts import assert_same
from lance_nd._cli import main

pytestmark = pytest.mark.filterwarnings("ignore::xarray.SerializationWarning")

COLLECTIONS = [["argo_core", "argo_bgc"], ["imos_moorings"], ["cmip"]]
OTHERS = ["argo_float", "argo_previous", "ioos_cf", "iris_gridded", "netcdf4_python", "netcdf_c"]


def files(corpus, *folders):
    found = [path for folder in folders for path in (corpus / folder).rglob("*") if path.is_file()]
    assert found
    return sorted(found)


def scalar(query):
    return lance_nd.sql(query).to_arrow()[0][0].as_py()


@pytest.mark.parametrize("folders", COLLECTIONS, ids="+".join)
def test_a_collection_comes_back_identical_from_one_table(corpus, uri, folders):
    report = lance_nd.ingest([corpus / folder for folder in folders], uri)
    assert report == lance_nd.IngestReport(added=len(files(corpus, *folders)))
    table = lance_nd.open(uri)
    for file in files(corpus, *folders):
        assert_same(table.get(file), xr.load_dataset(file))


@pytest.mark.parametrize("folder", [*chain(*COLLECTIONS), *OTHERS, "cf_geometries"])
def test_the_native_reader_stores_what_xarray_does(corpus, tmp_path, folder):
    sources = files(corpus, folder)
    groups = [sources] if folder.startswith("argo") and folder != "argo_float" else zip(sources)
    for number, group in enumerate(groups):
        ours, theirs = (tmp_path / f"{number}{name}.lance" for name in "ab")
        assert natively(group, ours) == through_xarray(group, theirs) == {}
        assert_same_tables(ours, theirs)


def test_successors_replace_their_earlier_versions(corpus, uri):
    def key(path: Path) -> str:
        return path.name[1:]

    earlier = files(corpus, "argo_previous")
    keys = sorted(map(key, earlier))
    successors = {key(f): f for f in files(corpus, "argo_core")[::-1] if key(f) in keys}
    assert lance_nd.ingest(earlier, uri, key=key, workers=1).added == 13
    report = lance_nd.ingest(successors.values(), uri, key=key, workers=1, commit_every=4)
    assert report == lance_nd.IngestReport(replaced=13)

    table = lance_nd.open(uri)
    assert table.version > 2
    for version, _ in table.versions():
        result = lance_nd.sql("SELECT _key FROM t", tables={"t": table.checkout(version)})
        assert sorted(result.to_arrow()["_key"].to_pylist()) == keys
    for name, file in successors.items():
        assert_same(table.get(name), xr.load_dataset(file))


def test_argo_is_small_answers_sql_and_exports(corpus, uri, tmp_path):
    sources = files(corpus, "argo_core")
    lance_nd.ingest(sources, uri)
    size = sum(file.stat().st_size for file in Path(uri).rglob("*") if file.is_file())
    assert size <= sum(file.stat().st_size for file in sources) / 2

    one_float = f"FROM nd_points('{uri}', 'TEMP') WHERE PLATFORM_NUMBER = '3902131'"
    assert scalar(f"SELECT count(TEMP) {one_float}") == 3032

    for source in sources[::25]:
        output = tmp_path / source.name
        result = CliRunner().invoke(main, ["export", uri, str(output), "--key", str(source)])
        assert result.output == "1 exported\n"
        assert_same(xr.load_dataset(output), xr.load_dataset(source))


def test_the_march_mean_of_a_noleap_file(corpus, uri):
    lance_nd.ingest(f"{corpus}/cmip/prsn_day_*", uri, workers=1)
    query = f"SELECT avg(prsn) FROM nd_points('{uri}', 'prsn') WHERE date_part('month', time) = 3"
    assert scalar(query) == pytest.approx(1.0803189e-05, rel=1e-6)

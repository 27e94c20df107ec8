"""All the real files in one table: what SQL sees, what `get` gives, and their export."""

import cftime
import netCDF4
import numpy as np
import pytest
import xarray as xr
from click.testing import CliRunner

import lance_nd
from casts import assert_same
from lance_nd._cli import main
from old_libraries import can_judge
from raw_files import assert_same_raw, masked_numbers

pytestmark = pytest.mark.filterwarnings("ignore")

LEFT_OUT = {"ref_tst_opaque_data.nc": "raw_obs", "ref_tst_vlen_data.nc": "ragged_array"}
XARRAY_NEEDS = {"ref_tst_comp.nc": {"mask_and_scale": False}}


def files(folder):
    return sorted((path for path in folder.glob("*/**/*") if path.is_file()), key=str)


def key_of(path):
    return f"{path.parent.name}-{path.stem}.nc"


@pytest.fixture(scope="module")
def table(corpus, tmp_path_factory):
    uri = str(tmp_path_factory.mktemp("corpus") / "table.lance")
    report = lance_nd.ingest(files(corpus), uri, key=key_of, workers=1)
    assert (report.added, report.failed) == (len(files(corpus)), {})
    left_out = {path.rpartition("/")[2]: names for path, names in report.left_out.items()}
    assert {name: names[-1] for name, names in left_out.items()} == {
        name: f"variable {variable}" for name, variable in LEFT_OUT.items()
    }
    return lance_nd.open(uri)


@pytest.mark.parametrize("step", [1, -1])
def test_the_geometries_share_a_table_in_either_order(corpus, uri, step):
    paths = [path for path in files(corpus) if "cf_geometries" in path.parts][::step]
    for path in paths:
        assert lance_nd.ingest(path, uri, workers=1).added == 1
    for path in paths:
        assert_comes_back(lance_nd.open(uri).get(path), path)


def assert_comes_back(found, path):
    if path.name in LEFT_OUT or not can_judge(path):
        return
    raw = xr.load_dataset(path, decode_cf=False)
    default = np.int32(netCDF4.default_fillvals["i4"])
    for variable in raw.variables.values():
        if " since " in str(variable.attrs.get("units")) and (variable.values == default).any():
            variable.attrs.setdefault("_FillValue", default)
            expected = xr.decode_cf(raw)
            break
    else:
        expected = xr.load_dataset(path, **XARRAY_NEEDS.get(path.name, {}))
    assert_same(found, expected)


def test_each_file_comes_back(table, corpus):
    for row, path in zip(table.scan(), files(corpus), strict=True):
        assert_comes_back(row.to_xarray(), path)


def test_sql_agrees_with_netcdf4(table, corpus, tmp_path):
    columns, statistics = set(table.variables()), {}

    def found(column, key):
        if column not in statistics:
            kind = lance_nd.sql(
                f"""SELECT "{column}" FROM nd_points('{table.uri}', '{column}') LIMIT 0"""
            )
            kind = str(kind.to_arrow().schema[0].type)
            number = f'CAST("{column}" AS BIGINT)' if "timestamp" in kind else f'"{column}"'
            query = f"""SELECT _key, count(x), min(x), max(x), avg(CAST(x AS DOUBLE))
                FROM (SELECT _key, {number} AS x FROM nd_points('{table.uri}', '{column}'))
                GROUP BY _key"""
            rows = [] if "string" in kind else lance_nd.sql(query).to_arrow().to_pylist()
            statistics[column] = {
                row.pop("_key"): ("timestamp" in kind, *row.values()) for row in rows
            }
        return statistics[column].get(key)

    for path in filter(can_judge, files(corpus)):
        for name, (values, attrs) in masked_numbers(path, tmp_path / "scratch.nc").items():
            names = [it for it in (name, f"{name}__number", f"{name}__time") if it in columns]
            is_time, count, *rest = next(
                filter(None, (found(it, key_of(path)) for it in names)), (False, 0)
            )
            assert count == values.size, (path, name)
            if count and not is_time:
                expected = values.min(), values.max(), values.mean(dtype="f8")
                scale = 1e-6 * abs(values.astype("f8")).mean()
                assert rest == pytest.approx(expected, rel=1e-6, abs=scale, nan_ok=True), (
                    path,
                    name,
                )
            elif count and attrs.get("units", "").startswith(("days", "hours", "seconds")):
                ends = cftime.num2date(
                    [values.min(), values.max()], attrs["units"], attrs.get("calendar", "standard")
                )
                shown = np.array(rest[:2], "M8[us]").astype("M8[M]").astype(int)
                assert shown.tolist() == [(it.year - 1970) * 12 + it.month - 1 for it in ends], (
                    path,
                    name,
                )


def test_each_export_is_its_source(table, corpus, tmp_path):
    result = CliRunner().invoke(main, ["export", table.uri, str(tmp_path)])
    assert result.output == f"{len(files(corpus))} exported\n"
    for path in files(corpus):
        try:
            assert_same_raw(tmp_path / key_of(path), path, left_out=[LEFT_OUT.get(path.name)])
        except AssertionError as error:
            raise AssertionError(f"{path}: {error}") from None

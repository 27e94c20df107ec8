"""NetCDF files as the library itself writes and reads them, without xarray."""

import shutil
import warnings

import netCDF4
import numpy as np
from click.testing import CliRunner

import lance_nd
from both_paths import assert_same_tables, natively, through_xarray
from lance_nd._cli import main

# netCDF4 mistakes the dimensions of this variable in `ref_tst_group_data.nc`.
UNREADABLE = "/g2/g3", "var2"
LIMITS = ["valid_range", "valid_min", "valid_max"]


def add(group, name, dtype, values, /, dims=None, **attrs):
    """A variable with these stored values. Cells that are `None` are never written."""
    cells = np.array(values, object)
    dims = [f"n{size}" for size in cells.shape] if dims is None else dims
    for dim, size in zip(dims, cells.shape, strict=True):
        if not any(dim in scope.dimensions for scope in _scopes(group)):
            group.createDimension(dim, size)
    variable = group.createVariable(name, dtype, dims, fill_value=attrs.pop("_FillValue", None))
    variable.set_auto_maskandscale(False)
    variable.setncatts(attrs)
    for index, value in np.ndenumerate(cells):
        if value is not None:
            variable[index or ...] = np.array(value, variable.dtype)
    return variable


def _scopes(group):
    return [group, *(_scopes(group.parent) if group.parent else [])]


def one_variable(path, dtype, values, /, format="NETCDF4", **attrs):
    """A file with the variable `v`."""
    with netCDF4.Dataset(path, "w", format=format) as file:
        add(file, "v", dtype, values, **attrs)
    return path


def ingest_both_ways(file, **options):
    """A table of `file`, for which the native reader and xarray have given the same rows."""
    ours, theirs = (str(file.with_suffix(f".{name}.lance")) for name in ("native", "xarray"))
    assert natively([file], ours, **options) == {}
    assert through_xarray([file], theirs, **options) == {}
    assert_same_tables(ours, theirs)
    return ours


def cells(uri, column="v"):
    query = f"""SELECT "{column}" FROM nd_points('{uri}', '{column}')"""
    return lance_nd.sql(query).to_arrow()[0].to_pylist()


def exported(uri, file):
    output = file.with_name("exported.nc")
    result = CliRunner().invoke(
        main, ["export", uri, str(output), "--key", str(file), "--overwrite"]
    )
    assert result.output == "1 exported\n"
    return output


def groups(group):
    yield group
    for child in group.groups.values():
        yield from groups(child)


def masked_numbers(path, scratch):
    """By column, netCDF4's valid numbers and their units, with valid ranges left aside."""
    found = {}
    with warnings.catch_warnings(), netCDF4.Dataset(shutil.copyfile(path, scratch), "r+") as file:
        warnings.simplefilter("ignore")
        for group in groups(file):
            for name, variable in group.variables.items():
                if isinstance(variable.datatype, np.dtype) and variable.dtype.kind in "iuf":
                    for limit in set(LIMITS) & set(variable.ncattrs()):
                        variable.delncattr(limit)
                    if (group.path, name) == UNREADABLE:
                        continue
                    values = np.ma.asarray(variable[...]).compressed()
                    column = f"{group.path}/{name}".lstrip("/")
                    found[column] = values[~np.isnan(values)], variable.__dict__
    return found


def assert_same_raw(found, expected, compare_values=True, left_out=()):
    """The same format, groups, dimensions, types, attributes and stored values, all in order."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        with netCDF4.Dataset(found) as ours, netCDF4.Dataset(expected) as theirs:
            assert ours.data_model == theirs.data_model
            for one, other in zip(groups(ours), groups(theirs), strict=True):
                assert (one.path, _dims(one), _attrs(one)) == (
                    other.path,
                    _dims(other),
                    _attrs(other),
                )
                assert list(one.variables) == [it for it in other.variables if it not in left_out]
                for name in one.variables:
                    _assert_same_variable(one[name], other[name], compare_values)


def _dims(group):
    return [(name, len(dim), dim.isunlimited()) for name, dim in group.dimensions.items()]


def _attrs(owner):
    values = {name: np.asarray(owner.getncattr(name)) for name in owner.ncattrs()}
    return [(name, it.dtype.str[1:], repr(it.tolist())) for name, it in values.items()]


def _assert_same_variable(found, expected, compare_values):
    for variable in found, expected:
        variable.set_auto_maskandscale(False)
        variable.set_auto_chartostring(False)
    described = [
        (
            it.dimensions,
            it.shape,
            it.dtype,
            type(it.datatype),
            getattr(it.datatype, "enum_dict", None),
            _attrs(it),
        )
        for it in (found, expected)
    ]
    assert described[0] == described[1], (found.name, *described)
    if compare_values and (expected.group().path, expected.name) != UNREADABLE:
        is_float_time = expected.dtype == "f8" and " since " in str(expected.__dict__.get("units"))
        if is_float_time:
            np.testing.assert_allclose(found[...], expected[...], rtol=1e-15, err_msg=found.name)
        else:
            np.testing.assert_array_equal(found[...], expected[...], err_msg=found.name)

"""The kinds of NetCDF file that an export can write."""

#: As the NetCDF library calls them, and xarray's name for the one with 64-bit offsets.
FORMATS = (
    "NETCDF4",
    "NETCDF4_CLASSIC",
    "NETCDF3_CLASSIC",
    "NETCDF3_64BIT_OFFSET",
    "NETCDF3_64BIT_DATA",
    "NETCDF3_64BIT",
)


def netcdf_format(given: str | None) -> str | None:
    """The library's name of a format."""
    name = None if given is None else str(given).upper().replace("-", "_")
    if name is not None and name not in FORMATS:
        raise ValueError(f"format must be one of {', '.join(FORMATS)}, not {given!r}")
    return "NETCDF3_64BIT_OFFSET" if name == "NETCDF3_64BIT" else name

"""Writing NetCDF files. Each variable is encoded here, and checked by decoding it again."""

from .file import write_groups, write_netcdf

__all__ = ["write_groups", "write_netcdf"]

"""Whole datasets out of a table: as xarray objects, and as NetCDF files."""

"""`lance-nd export`"""

import sys

import click

from .._terminal import printable
from .._xarray.formats import FORMATS, netcdf_format
from .options import open_at, storage_option, version_options


@click.command("export")
@click.argument("table")
@click.argument("output", type=click.Path())
@click.option("--key", "keys", multiple=True, help="Only the dataset with this key.")
@click.option("--filter", metavar="SQL", help="Only the datasets that match, in Lance SQL.")
@click.option(
    "--where", metavar="SQL", help="Only the datasets that match, as in DELETE ... WHERE."
)
@click.option(
    "--anchor",
    metavar="VARIABLE",
    help="Take --where as a condition on the cells of this variable, and trim each dataset.",
)
@click.option(
    "--format",
    metavar="NAME",
    help=f"One of {', '.join(FORMATS)}; by default that of each dataset's file.",
)
@click.option("--overwrite", is_flag=True, help="Replace files that exist.")
@version_options
@storage_option
def command(
    table: str,
    output: str,
    keys: tuple[str, ...],
    filter: str | None,
    where: str | None,
    anchor: str | None,
    format: str | None,
    overwrite: bool,
    version: int | None,
    tag: str | None,
    storage: dict[str, str],
) -> None:
    """Write datasets of TABLE as NetCDF to the folder OUTPUT, or one to the file OUTPUT.nc."""
    from .._xarray.datasets import by_key_or_filter
    from .._xarray.export import export_datasets
    from .._xarray.subsets import subsets

    if keys and filter is not None:
        raise click.UsageError("give --key or --filter, not both")
    by_lance = bool(keys) or filter is not None
    if by_lance and (where is not None or anchor is not None):
        raise click.UsageError("--where and --anchor do not go with --key or --filter")
    format, native = netcdf_format(format), open_at(table, storage, version, tag)._native
    failures: list[str] = []
    if by_lance:
        datasets = by_key_or_filter(native, keys, filter)
    else:
        datasets = subsets(native, where, anchor, failures)
    written = export_datasets(datasets, output, overwrite, format, failures)
    for failure in failures:
        click.echo(printable(f"failed: {failure}"), err=True)
    click.echo(f"{len(written)} exported")
    sys.exit(1 if failures else 0)

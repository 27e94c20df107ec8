"""`lance-nd export`"""

import sys
from pathlib import Path

import click

from .._terminal import printable
from .._xarray.datasets import keyed_rows
from .._xarray.export import export_datasets
from .options import open_at, storage_option, version_option


@click.command("export")
@click.argument("table")
@click.argument("output", type=click.Path(path_type=Path))
@click.option("--key", "keys", multiple=True, help="Only the dataset with this key.")
@click.option("--filter", metavar="SQL", help="Only the datasets that match, in Lance SQL.")
@click.option("--overwrite", is_flag=True, help="Replace files that exist.")
@version_option
@storage_option
def command(
    table: str,
    output: Path,
    keys: tuple[str, ...],
    filter: str | None,
    overwrite: bool,
    version: int | None,
    storage: dict[str, str],
) -> None:
    """Write datasets of TABLE as NetCDF to the folder OUTPUT, or one to the file OUTPUT.nc."""
    if keys and filter is not None:
        raise click.UsageError("give --key or --filter, not both")
    datasets = keyed_rows(open_at(table, storage, version)._native, keys, filter)
    written, failures = export_datasets(datasets, output, overwrite)
    for failure in failures:
        click.echo(printable(f"failed: {failure}"), err=True)
    click.echo(f"{written} exported")
    sys.exit(1 if failures else 0)

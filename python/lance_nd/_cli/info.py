"""`lance-nd info`"""

import click

from .. import _summary
from .options import open_at, storage_option, version_options


@click.command("info")
@click.argument("table")
@version_options
@storage_option
def command(table: str, version: int | None, tag: str | None, storage: dict[str, str]) -> None:
    """Show the size of TABLE, and its variables with their types, dimensions and sizes."""
    click.echo(_summary.with_sizes(open_at(table, storage, version, tag)._native))

"""`lance-nd verify`"""

import click

from .options import open_at, storage_option, version_options


@click.command("verify")
@click.argument("table")
@version_options
@storage_option
def command(table: str, version: int | None, tag: str | None, storage: dict[str, str]) -> None:
    """Read every file of TABLE, and fail if one is missing or damaged."""
    checked = open_at(table, storage, version, tag).verify()
    click.echo(f"ok; files: {checked['files']}, datasets: {checked['datasets']}")

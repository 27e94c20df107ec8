"""`lance-nd cleanup`"""

import re
from datetime import timedelta

import click

from .._terminal import byte_size
from .options import open_at, storage_option

UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def duration(_context: click.Context, _option: click.Parameter, given: str) -> timedelta:
    match = re.fullmatch(r"(\d{1,8}(?:\.\d+)?)([smhdw])", "0s" if given == "0" else given)
    if not match:
        raise click.BadParameter("expected a number and s, m, h, d or w, such as 14d")
    return timedelta(**{UNITS[match[2]]: float(match[1])})


@click.command("cleanup")
@click.argument("table")
@click.option("--older-than", metavar="AGE", default="14d", show_default=True, callback=duration)
@storage_option
def command(table: str, older_than: timedelta, storage: dict[str, str]) -> None:
    """Remove old versions, and the files that only they use."""
    done = open_at(table, storage).cleanup_old_versions(older_than)
    click.echo(
        f"versions: {done['old_versions']} removed; {byte_size(done['bytes_removed'])} freed"
    )

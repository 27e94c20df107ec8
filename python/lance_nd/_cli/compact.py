"""`lance-nd compact`"""

import click

from .options import POSITIVE, open_at, storage_option


@click.command("compact")
@click.argument("table")
@click.option("--target-fragment-bytes", type=POSITIVE, help="[default: 128 MiB]")
@click.option("--deleted-fraction", type=click.FloatRange(0, 1), help="[default: 0.1]")
@click.option("--rewrite", is_flag=True, help="Encode every fragment anew, to shrink an old table.")
@storage_option
def command(
    table: str,
    target_fragment_bytes: int | None,
    deleted_fraction: float | None,
    rewrite: bool,
    storage: dict[str, str],
) -> None:
    """Merge small fragments, split large ones and drop deleted rows."""
    opened = open_at(table, storage)
    done = opened.compact(target_fragment_bytes, deleted_fraction, rewrite=rewrite)
    click.echo(
        f"fragments: {done['fragments_removed']} removed, {done['fragments_added']} added; "
        f"version {opened.version}"
    )

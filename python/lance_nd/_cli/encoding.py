"""The options that say how columns are compressed."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import click

_DEFAULTS: dict[str, tuple[click.ParamType[Any], str]] = {
    "compression": (click.Choice(["none", "lz4", "zstd"]), "[default: chosen by the data]"),
    "compression_level": (click.IntRange(max=22), "For zstd."),
    "byte_stream_split": (click.Choice(["off", "on", "auto"]), ""),
    "rle_threshold": (click.FloatRange(0, 1), ""),
    "structural_encoding": (click.Choice(["miniblock", "fullzip"]), ""),
}


def encoding_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add `column_options`, and an option for each default that `take_defaults` collects."""
    command = click.option(
        "--column-option",
        "column_options",
        metavar="VARIABLE.OPTION=VALUE",
        multiple=True,
        callback=_by_variable,
        help="One of those five for a variable that is new to the table: TEMP.compression=zstd.",
    )(command)
    for name, (kind, note) in reversed(_DEFAULTS.items()):
        text = f"For all columns of a new table. {note}"
        command = click.option(f"--{name.replace('_', '-')}", type=kind, help=text)(command)
    return command


def take_defaults(options: dict[str, Any]) -> dict[str, Any]:
    """Remove the defaults from a command's options, and return those that were given."""
    return {name: value for name in _DEFAULTS if (value := options.pop(name)) is not None}


def _by_variable(
    _context: click.Context, _option: click.Parameter, given: list[str]
) -> dict[str, dict[str, str]]:
    options: dict[str, dict[str, str]] = {}
    for entry in given:
        # From the right, since a variable's name may hold a dot or an equals sign.
        path, _, value = entry.rpartition("=")
        variable, _, name = path.rpartition(".")
        if not variable:
            raise click.BadParameter(
                "expected VARIABLE.OPTION=VALUE, such as TEMP.compression=zstd"
            )
        options.setdefault(variable, {})[name.replace("-", "_")] = value
    return options

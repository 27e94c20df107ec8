"""Formatting text for a terminal."""

from collections.abc import Sequence


def printable(text: str) -> str:
    """Escape control characters, so that text from a file cannot steer a terminal."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def byte_size(count: int) -> str:
    """A number of bytes with a decimal prefix."""
    from tqdm import tqdm

    return tqdm.format_sizeof(count, "B") if count >= 1000 else f"{count}B"


def aligned(rows: Sequence[Sequence[str]]) -> list[str]:
    """The lines of a table with aligned columns."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return ["  ".join(map(str.ljust, row, widths)).rstrip() for row in cells]

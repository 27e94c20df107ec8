"""The notes of a run in few words."""

from collections.abc import Iterator, Mapping, Sequence

WARNING = "warning: "
MOST_WARNINGS = 10


def by_kind(notes: Mapping[str, Sequence[str]]) -> Iterator[str]:
    """A line for each kind of note but warnings, with the number of its files and an example."""
    kinds: dict[str, list[tuple[str, str]]] = {}
    for path, lines in notes.items():
        for heading, _, subjects in (
            line.partition(": ") for line in lines if not line.startswith(WARNING)
        ):
            kinds.setdefault(heading, []).append((path, subjects))
    for heading, ((path, subjects), *others) in kinds.items():
        example = f"{path}: {subjects}" if subjects else path
        yield f"{heading} ({_where(example, 1 + len(others))})"


def warnings_of(notes: Mapping[str, Sequence[str]]) -> list[str]:
    """Each warning once, with the number of its files and the first of them."""
    paths: dict[str, list[str]] = {}
    for path, lines in notes.items():
        for line in lines:
            if line.startswith(WARNING):
                paths.setdefault(line.removeprefix(WARNING), []).append(path)
    messages = [f"{text} ({_where(own[0], len(own))})" for text, own in paths.items()]
    if len(messages) > MOST_WARNINGS:
        more = len(messages) - MOST_WARNINGS
        messages[MOST_WARNINGS:] = [f"and {more} more warnings, which the report's notes have"]
    return messages


def _where(example: str, count: int) -> str:
    return f"in {example}" if count == 1 else f"{count} files, such as {example}"

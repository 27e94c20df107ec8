"""The books of a run: which files to read, which keys to delete, and what came of it."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from .finding import Listing
from .reading import Reader, checked_key, describe
from .source import Source, is_gone
from .tasks import FileResult, PendingFile


# Stored pickles of a report name this module.
@dataclass
class IngestReport:
    """What a call of `ingest` did. A chunked file counts once.

    Attributes:
        added: The number of files whose key was new to the table.
        replaced: The number of files that replaced the dataset of their key.
        unchanged: The number of files that were skipped.
        deleted: The number of keys removed by `delete_missing`.
        failed: For each file that was not stored, by absolute path, the reason.
        left_out: For each stored file that had more in it, the groups and variables that
            xarray did not read.
    """

    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    deleted: int = 0
    failed: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)


class Plan:
    """The files of a run against the keys of the table."""

    def __init__(
        self,
        listing: Listing,
        stored: dict[str, str | None],
        key_of: Callable[[Path], object] | None,
        force: bool,
        reader: Reader,
    ) -> None:
        """`key_of` is None if the keys are in the files; `stored` has each key's source as JSON."""
        self.listing = listing
        self.stored = stored
        self.report = IngestReport(failed=dict(listing.problems))
        self.pending: list[PendingFile] = []
        #: The file that holds each key in this run.
        self.owners: dict[str, str] = {}
        self._unused_chunk_dims = set(reader.chunks)
        self._added: set[Source] = set()

        group = str(reader.open_options.get("group") or "").strip("/") or None
        keys = {} if key_of else {source: key for key, source in stored.items()}
        seen = set()
        for path in listing.files:
            try:
                source = Source.of(path, group, reader.key_attribute)
                key = checked_key(key_of(Path(path))) if key_of else keys.get(source.to_json())
            except Exception as error:
                self.report.failed[path] = describe(error)
                continue
            # Links can lead to one file twice.
            if (source.path, key) in seen:
                continue
            seen.add((source.path, key))
            if key is None or (force and not key_of):
                self.pending.append(PendingFile(path, source, None))
            elif self.owners.setdefault(key, path) != path:
                self.report.failed[path] = duplicate(key, self.owners[key])
            elif stored.get(key) == source.to_json() and not force:
                self.report.unchanged += 1
            else:
                self.pending.append(PendingFile(path, source, key))

    def count(self, done: FileResult) -> None:
        """Enter a file that has been stored in the report."""
        report, path = self.report, done.file.path
        owner = self.owners.get(done.key, path)
        self.owners[done.key] = path
        if owner != path:
            # An unchanged file that sorts later has lost its key.
            report.unchanged -= 1
            report.failed[owner] = duplicate(done.key, path)
        if done.key in self.stored:
            report.replaced += 1
        else:
            report.added += 1
            self._added.add(done.file.source._replace(key_attribute=None))
        if done.left_out:
            report.left_out[path] = done.left_out
        self._unused_chunk_dims -= done.chunk_dims

    def warnings(self) -> Iterator[str]:
        """What the run did that its caller may not have meant."""
        if self.report.left_out:
            yield (
                f"groups or variables were left out of {len(self.report.left_out)} of the files; "
                "the report's left_out names them"
            )
        if self._unused_chunk_dims and self.report.added + self.report.replaced:
            yield (
                f"no file that was read has the chunk dimensions {sorted(self._unused_chunk_dims)}"
                "; to cut them along others, force them to be read again"
            )
        twice = [
            key
            for key, source in (self.stored.items() if self._added else ())
            if source
            and key not in self.owners
            and Source.from_json(source)._replace(key_attribute=None) in self._added
        ]
        if twice:
            yield (
                f"{len(twice)} of the added files were in the table already under other keys, "
                f"such as {twice[0]!r}, and are now there twice; give every run the same key "
                "option, and restore the earlier version if this was a mistake"
            )

    def missing(self) -> dict[str, str]:
        """The keys whose file is gone and which no other has taken over, with their sources."""
        gone = {
            key: source
            for key, source in self.stored.items()
            if source and key not in self.owners and is_gone(Source.from_json(source).path)
        }
        paths = {Source.from_json(source).path for source in gone.values()}
        # An input that gives nothing may be a disk that is not mounted, unless it names a file.
        problems = set(map(os.path.realpath, self.listing.problems)) - paths
        return gone if self.listing.files and not problems else {}


def duplicate(key: str, owner: str) -> str:
    return f"its key {key!r} is also the key of {owner}"

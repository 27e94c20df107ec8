"""The report of a run. Stored pickles of one name this module."""

from dataclasses import dataclass, field


@dataclass
class IngestReport:
    """What a call of `ingest` did. A chunked file counts once.

    Attributes:
        added: The number of files whose key was new to the table.
        replaced: The number of files that replaced the dataset of their key.
        unchanged: The number of files that the table had already.
        deleted: The number of keys removed by `delete_missing`.
        failed: For each file that was not stored, by absolute path, the reason.
        left_out: For each stored file that had more in it, the groups and variables that
            were not read.
        skipped: The number of files that `include`, `exclude`, `on_duplicate` or a key of
            None left out, and of those that a note calls skipped.
        notes: By path, what was renamed, reinterpreted or passed over: a line for each kind.
            Mixed units and mixed ranges of longitudes stand under the table's path.
    """

    added: int = 0
    replaced: int = 0
    unchanged: int = 0
    deleted: int = 0
    failed: dict[str, str] = field(default_factory=dict)
    left_out: dict[str, list[str]] = field(default_factory=dict)
    skipped: int = 0
    notes: dict[str, list[str]] = field(default_factory=dict, compare=False)

    def __setstate__(self, state: dict[str, object]) -> None:
        self.__dict__.update({"notes": {}} | state)

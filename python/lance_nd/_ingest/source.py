"""The state of a file, which tells a later run whether it has changed."""

import json
import os
from typing import NamedTuple


class Source(NamedTuple):
    """The state of a file or Zarr store, which the table records with its rows."""

    path: str
    size: int
    modified_ns: int
    #: The options that decide which dataset a file gives, and under which key.
    group: str | None = None
    key_attribute: str | None = None

    @classmethod
    def of(cls, path: str, group: str | None, key_attribute: str | None) -> "Source":
        path = os.path.realpath(path)
        stats = [os.stat(path)]
        if os.path.isdir(path):
            for folder, folders, files in os.walk(path):
                stats += [os.stat(os.path.join(folder, name)) for name in folders + files]
        size, modified = sum(s.st_size for s in stats), max(s.st_mtime_ns for s in stats)
        return cls(path, size, modified, group, key_attribute)

    @classmethod
    def from_json(cls, text: str) -> "Source":
        return cls(*json.loads(text)[: len(cls._fields)])

    def to_json(self) -> str:
        fields = self if self.group or self.key_attribute else self[:3]
        return json.dumps(fields, separators=(",", ":"))

    def has_changed(self) -> bool:
        return self != self.of(self.path, self.group, self.key_attribute)


def is_gone(path: str) -> bool:
    """Whether a file surely does not exist. One that cannot be examined may still be there."""
    try:
        os.stat(path)
    except OSError as error:
        return isinstance(error, FileNotFoundError | NotADirectoryError)
    return False

"""The settings of a native writer."""

import dataclasses
import os
from collections.abc import Mapping
from dataclasses import dataclass, field

from .._location import location
from .._types import ColumnOptions, PathLike, StorageOptions


@dataclass(frozen=True, repr=False)
class WriterSettings:
    """All that it takes to open a `NativeWriter`, here or on a Dask worker."""

    uri: str
    storage_options: dict[str, str]
    mode: str
    casting: str
    column_defaults: dict[str, str] = field(default_factory=dict)
    column_options: dict[str, dict[str, str]] = field(default_factory=dict)
    stats: bool = False
    target_fragment_bytes: int | None = None
    write_parallelism: int | None = None
    replace: str | None = None
    single_version: bool = False
    merge_schema: bool = False

    @classmethod
    def of(
        cls,
        uri: PathLike,
        storage_options: StorageOptions | None,
        *,
        mode: str,
        casting: str,
        column_defaults: ColumnOptions | None = None,
        column_options: Mapping[str, ColumnOptions] | None = None,
        stats: bool = False,
        target_fragment_bytes: int | None = None,
        write_parallelism: int | None = None,
        replace: str | None = None,
        merge_schema: bool = False,
    ) -> "WriterSettings":
        """Convert a user's arguments. The native writer checks their values."""
        for name, count in [
            ("target_fragment_bytes", target_fragment_bytes),
            ("write_parallelism", write_parallelism),
        ]:
            if count is not None and not hasattr(count, "__index__"):
                raise TypeError(f"{name} must be an int, not {type(count).__name__}")
        return cls(
            *location(uri, storage_options),
            mode=mode,
            casting=str(casting),
            column_defaults=_options(
                "column_defaults", _mapping("column_defaults", column_defaults)
            ),
            column_options={
                name: _options(f"column_options[{name!r}]", options)
                for name, options in _mapping("column_options", column_options).items()
            },
            stats=bool(stats),
            target_fragment_bytes=target_fragment_bytes,
            write_parallelism=write_parallelism,
            replace=replace,
            merge_schema=bool(merge_schema),
        )

    @property
    def lossless(self) -> bool:
        return self.casting == "lossless"

    def absolute(self) -> "WriterSettings":
        """The same settings, independent of the working directory."""
        if "://" in self.uri:
            return self
        return dataclasses.replace(self, uri=os.path.abspath(os.path.expanduser(self.uri)))

    def for_worker(self) -> "WriterSettings":
        """The settings of a writer that only stages fragments, for this one to adopt."""
        return dataclasses.replace(
            self,
            mode="append" if self.mode == "append" else "overwrite",
            replace=None,
            single_version=True,
        )


def _mapping(name: str, value: object) -> Mapping[str, object]:
    if not isinstance(value, Mapping | None):
        raise ValueError(f"{name} must be a dict, not {type(value).__name__}")
    return value or {}


def _options(name: str, options: object) -> dict[str, str]:
    if options is None:
        raise ValueError(f"{name} must be a dict, not None")
    return {str(key): str(value) for key, value in _mapping(name, options).items()}

"""A table and its writers as plain Python values, with NumPy's casting rules."""

from dataclasses import dataclass, field, replace

import numpy as np
import xarray as xr

import lance_nd


@dataclass(frozen=True)
class Row:
    name: str
    group: int
    # An attribute that only some rows have, on the dataset and on each variable.
    note: str | None
    # Small whole numbers, which every type holds.
    variables: dict[str, np.ndarray]
    key: str | None = None
    # The attribute `mark` that edits have set, by variable, and under None for the dataset.
    marks: dict[str | None, str] = field(default_factory=dict)
    # The version that last edited it.
    edited: int = 0

    def dataset(self, types=None):
        note = {self.note: self.name} if self.note else {}
        attrs = {
            owner: note | ({"mark": self.marks[owner]} if owner in self.marks else {})
            for owner in [None, *self.variables]
        }
        variables = {
            name: (f"along_{name}", own.astype((types or {}).get(name, own.dtype)), attrs[name])
            for name, own in self.variables.items()
        }
        return xr.Dataset(variables, attrs={"name": self.name, "grp": self.group, **attrs[None]})


@dataclass(frozen=True)
class Version:
    rows: tuple[Row, ...] = ()
    types: dict[str, np.dtype] = field(default_factory=dict)
    stats: bool = False

    def without(self, matches):
        return replace(self, rows=tuple(row for row in self.rows if not matches(row)))


class History:
    def __init__(self):
        self.versions, self.tags = {}, {}

    @property
    def number(self):
        return max(self.versions, default=0)

    @property
    def latest(self):
        return self.versions.get(self.number)

    def commit(self, version):
        self.versions[self.number + 1] = version

    def delete(self, matches):
        kept = self.latest.without(matches)
        deleted = len(self.latest.rows) - len(kept.rows)
        if deleted:
            self.commit(kept)
        return deleted

    def clean_up(self):
        """Returns the number of versions that go."""
        before, kept = len(self.versions), {self.number, *self.tags.values()}
        self.versions = {number: it for number, it in self.versions.items() if number in kept}
        return before - len(self.versions)

    def edit(self, variable, matches, change, drops=False):
        """Changes the rows that match and have the variable, and returns their number."""
        latest, number = self.latest, self.number + 1
        if variable is not None and variable not in latest.types:
            raise lance_nd.LanceNdError
        rows = tuple(
            replace(change(row), edited=number)
            if matches(row) and variable in (None, *row.variables)
            else row
            for row in latest.rows
        )
        count = sum(row.edited == number for row in rows)
        if count or drops:
            types = {k: v for k, v in latest.types.items() if not (drops and k == variable)}
            self.commit(replace(latest, rows=rows, types=types))
        return count

    def changes(self, since, until):
        old, new = (
            {row.key: (row.name, row.edited) for row in self.versions[number].rows}
            for number in (since, until)
        )
        if None in old or None in new:
            raise lance_nd.LanceNdError
        return {
            key: "added" if key not in old else "deleted" if key not in new else "replaced"
            for key in old.keys() | new.keys()
            if old.get(key) != new.get(key)
        }

    def widen(self, types):
        if self.latest.types | types != self.latest.types:
            self.commit(replace(self.latest, types=self.latest.types | types))


def shared_types(stored, offered, casting, refusal):
    types = dict(stored)
    for name, new in offered.items():
        old = types.setdefault(name, new)
        if casting in ("promote", "lossless"):
            types[name] = np.result_type(old, new)
        elif not np.can_cast(new, old, casting):
            raise refusal
    return types


class Writer:
    """What a writer must do. It raises the errors that the real one must raise."""

    def __init__(self, history, mode, casting, stats, replace_group=None, merge_schema=False):
        if mode == "append" and history.latest is None:
            raise lance_nd.TableNotFoundError
        if mode == "create" and history.latest is not None:
            raise lance_nd.TableExistsError
        self.history, self.mode, self.casting = history, mode, casting
        self.replace_group, self.merge_schema = replace_group, merge_schema
        self.base = history.latest if mode == "append" else Version(stats=stats)
        self.types, self.rows, self.closed = self.base.types, [], False

    def write(self, row):
        keys = {own.key for own in self.rows} - {None}
        if row.key in keys:
            raise lance_nd.LanceNdError
        offered = {name: values.dtype for name, values in row.variables.items()}
        types = shared_types(self.types, offered, self.casting, lance_nd.SchemaMismatchError)
        wider = {name: types[name] for name in self.types if types[name] != self.types[name]}
        early = self.casting == "promote" and self.mode != "overwrite"
        if wider and early and self.replace_group is None and not keys:
            self.finish()
            stored = self.history.latest.types
            self.history.widen(
                {name: np.result_type(stored[name], wider[name]) for name in wider.keys() & stored}
            )
            self.mode, self.base, self.rows = "append", self.history.latest, []
            self.closed = False
        self.types = types
        self.rows.append(row)

    def finish(self):
        self.closed = True
        latest = self.history.latest
        used = {name: self.types[name] for row in self.rows for name in row.variables}
        if self.mode != "append":
            if not self.rows:
                raise lance_nd.LanceNdError
            if self.mode == "create" and latest is not None:
                raise lance_nd.TableExistsError
            return self.history.commit(Version(tuple(self.rows), used, self.base.stats))
        both_add = used.keys() - self.base.types and latest.types.keys() - self.base.types
        if (both_add and not self.merge_schema) or (self.rows and latest.stats != self.base.stats):
            raise lance_nd.CommitConflictError
        types = shared_types(latest.types, used, self.casting, lance_nd.CommitConflictError)
        keys = {row.key for row in self.rows} - {None}
        kept = latest.without(lambda row: row.group == self.replace_group or row.key in keys)
        if self.rows:
            self.history.commit(Version((*kept.rows, *self.rows), types, latest.stats))

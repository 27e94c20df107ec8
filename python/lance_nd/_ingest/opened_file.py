"""A file that xarray reads, as the native module asks about it."""

import contextlib
import re
import threading
import warnings
from collections.abc import Callable
from typing import Any

import xarray as xr

from .._convert import tagged_json
from .._convert.groups import Grouped
from .._convert.lossless.dataset import Context
from .._lance_nd import LanceNdError, NdRecordBatch
from .._write.chunks import can_cut, sized_chunks
from .._write.to_row import to_row
from .opening import Groups, full_name
from .options import Reading

# netCDF4 tells of the variables that it cannot read only by warnings.
UNSUPPORTED = r"WARNING: (variable '(.*)' has )?unsupported"
WAY_OUT = "to store the rest of the file, name it in the open option drop_variables"

# Neither the NetCDF library nor Python's warning filters are safe in threads, which a Dask
# worker has.
_ONE_AT_A_TIME = threading.RLock()


class OpenedFile:
    """`path` may be a copy of the file at `source`. The native module closes it."""

    def __init__(self, reading: Reading, path: str, source: str) -> None:
        with contextlib.ExitStack() as stack:
            stack.enter_context(_ONE_AT_A_TIME)
            self._caught = stack.enter_context(warnings.catch_warnings(record=True))
            warnings.filterwarnings("always", UNSUPPORTED)
            # What these are about has a rule, and a note if it matters.
            warnings.filterwarnings("ignore", "Duplicate dimension names|this date/calendar/year")
            warnings.simplefilter("ignore", xr.SerializationWarning)
            groups = Groups(stack, path, reading.open_options, reading.lossless)
            groups.datasets[""].encoding["source"] = source
            dataset, others = _preprocessed(groups, reading.preprocess)
            unfit = [
                name
                for name in groups.unfit
                if name in dataset.variables and dataset.variables[name].values.dtype.kind in "Oc"
            ]
            unread = (re.match(UNSUPPORTED, str(warning.message)) for warning in self._caught)
            names = [
                match[2]
                for match in unread
                if match and match[2] and match[2] not in dataset.variables
            ]
            self._left_out = groups.left_out + [
                f"variable {name}" for name in dict.fromkeys(names + unfit)
            ]
            self._dataset, self._lossless = (
                dataset.drop_vars(unfit) if unfit else dataset,
                reading.lossless,
            )
            meaning = (
                reading.decodes("mask_and_scale"),
                reading.decodes("decode_times"),
                reading.valid_range,
            )
            layout = None if groups.layout is None else tagged_json.to_json(groups.layout)
            self._context = Context(others, layout, meaning)
            self._chunks = sized_chunks(self._dataset, reading.chunks)
            self.close = stack.pop_all().close

    def left_out(self) -> list[str]:
        return self._left_out

    def warnings(self) -> list[str]:
        messages = (" ".join(str(warning.message).split()) for warning in self._caught)
        valid = (text.encode(errors="replace").decode() for text in messages)
        return [text[:400] for text in valid if not re.match(UNSUPPORTED, text)]

    def has_dimension(self, name: str) -> bool:
        return can_cut(self._dataset, name)

    def attribute(self, name: str) -> str | None:
        return str(self._dataset.attrs[name]) if name in self._dataset.attrs else None

    def size(self) -> tuple[int, int]:
        """The number of chunks, and about what the row of the first takes."""
        first = self._chunks[0].dataset
        return len(self._chunks), min(first.nbytes + 2048 * len(first.variables), 2**63)

    def row(self, number: int) -> NdRecordBatch:
        chunk = self._chunks[number]
        # Until it is loaded, the type of a time variable is a guess from its first and last value.
        for variable in chunk.dataset.variables.values():
            if variable.dtype.kind in "Mm":
                variable.load()
        try:
            return to_row(chunk, lossless=self._lossless, context=self._context)
        except (TypeError, ValueError) as error:
            if self._lossless and str(error).startswith("variable '"):
                raise LanceNdError(f"{type(error).__name__}: {error}; {WAY_OUT}") from error
            raise


def _preprocessed(groups: Groups, preprocess: Callable[[xr.Dataset], xr.Dataset] | None) -> Grouped:
    """All groups as one dataset. `preprocess` gets the root."""
    root, changed = groups.datasets[""], set()
    if preprocess is not None:
        before = root.copy() if len(groups.datasets) > 1 else None
        root = preprocess(root)
        if not isinstance(root, xr.Dataset):
            raise LanceNdError(f"preprocess returned {type(root).__name__}, not a Dataset")
        if before is not None:
            changed = {dim for dim in root.dims if not _is_kept(dim, before, root)}

    def dim_name(group: str, dim: str) -> str:
        size = groups.datasets[group].sizes[dim]
        dim = dim.rpartition("/")[2]
        while group and groups.dims[group].get(dim) != size:
            group = group.rpartition("/")[0]
        # The groups keep their cells, which no longer are those of the root.
        return f"/{dim}" if not group and dim in changed else full_name(group, dim)

    return Grouped.join(groups.datasets | {"": root}, dim_name)


def _is_kept(dim: Any, before: xr.Dataset, after: xr.Dataset) -> bool:
    along = (name for name, variable in after.variables.items() if dim in variable.dims)
    return any(
        name in before.variables and after.variables[name].equals(before.variables[name])  # type: ignore[no-untyped-call]
        for name in along
    )

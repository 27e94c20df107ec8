"""Random ragged datasets in each of CF's forms, and the rows that NumPy makes of any such."""

import numpy as np
import pandas as pd
import xarray as xr

FORMS = ["contiguous", "indexed", "two-level", "nested counts", "own samples", "plain", "bins"]
COLUMNS = ["temp", "z", "salt", "lat", "lon", "name", "day", "band"]


def whole_numbers(variable):
    """Counts or indexes, with -1 for a missing one."""
    return np.nan_to_num(variable.values.astype(float), nan=-1).astype(int)


def positions(dataset, start):
    """For each dimension that links lead to from `start`, where each sample lies on it, or -1."""
    size = dataset.sizes[start]
    found, counts = {start: np.arange(size)}, {}
    for variable in dataset.variables.values():
        if "sample_dimension" in variable.attrs:
            counts[variable.attrs["sample_dimension"]] = variable
    for _ in range(2):
        for variable in dataset.variables.values():
            if (samples := variable.attrs.get("sample_dimension")) in found:
                each = whole_numbers(variable).clip(0)
                owners = np.full(dataset.sizes[samples], -1)
                owners[: each.sum()] = np.repeat(np.arange(len(each)), each)
                instances = variable.dims[0]
            elif "instance_dimension" in variable.attrs and variable.dims[0] in found:
                samples, instances = variable.dims[0], variable.attrs["instance_dimension"]
                owners = whole_numbers(variable)
            else:
                continue
            found[instances] = np.append(owners, -1)[found[samples]]
    for samples, other in counts.items():
        if start in counts and samples not in found and other.dims == counts[start].dims:
            own, theirs = (np.append(whole_numbers(it).clip(0), 0) for it in (counts[start], other))
            owner = found[other.dims[0]]
            place = np.arange(size) - (own.cumsum() - own)[owner]
            found[samples] = np.where(
                theirs[owner] > 0, (theirs.cumsum() - theirs)[owner] + place, -1
            )
    return found


def flattened(dataset, anchor):
    """A row for each cell of the anchor, with each variable that fits."""
    dims, columns = dataset[anchor].dims, {}
    cells = dict(zip(dims, np.indices(dataset[anchor].shape).reshape(len(dims), -1), strict=True))
    for dim in dims:
        for other, found in positions(dataset, dim).items():
            cells.setdefault(other, found[cells[dim]])
    for name, variable in dataset.variables.items():
        if set(variable.dims) <= set(cells):
            flat, is_there = np.zeros(dataset[anchor].size, int), True
            for dim, size in variable.sizes.items():
                flat, is_there = flat * size + cells[dim], is_there & (cells[dim] >= 0)
            values = pd.Series(variable.values.ravel())
            columns[name] = values.reindex(np.where(is_there, flat, -1)).to_numpy()
    return pd.DataFrame(columns)


def random_dataset(rng, form, scale=1):
    """`temp` is the anchor. Some instances are empty, and some samples unused."""
    stations, profiles = rng.integers(1, 5), rng.integers(1, 7)
    counts = rng.integers(0, 5, profiles) * scale
    samples = counts.sum() + rng.choice([0, 0, 3])

    def numbers(*dims):
        values = rng.integers(-9, 10, [sizes[dim] for dim in dims]).astype(float)
        return dims, np.where(rng.random(values.shape) < 0.1, np.nan, values)

    def counted(along, values, dim):
        gaps = (values == 0) & (rng.random(len(values)) < 0.5)
        stored = np.where(gaps, np.nan, values) if gaps.any() else values.astype("int32")
        return along, stored, {"sample_dimension": dim}

    def indexed(along, dim):
        values = rng.integers(0, sizes[dim], sizes[along])
        values = np.sort(values) if rng.random() < 0.3 else values
        gaps = rng.random(len(values)) < rng.choice([0, 0.2])
        return along, np.where(gaps, np.nan, values), {"instance_dimension": dim}

    sizes = {"station": stations, "profile": profiles, "obs": samples, "bin": 3}
    variables = {"temp": numbers("obs"), "z": numbers("obs"), "day": numbers("profile")}
    place = "station" if form in ("two-level", "nested counts") else "profile"
    if form == "indexed":
        variables["owner"] = indexed("obs", "profile")
    elif form == "plain":
        variables["temp"] = numbers("profile", "obs")
    else:
        variables["size"] = counted("profile", counts, "obs")
    if form == "two-level":
        variables["site"] = indexed("profile", "station")
    elif form == "nested counts":
        each = rng.multinomial(profiles - rng.integers(0, 2), np.ones(stations) / stations)
        variables["visits"] = counted("station", each, "profile")
    elif form == "own samples":
        theirs = np.where(counts > 0, counts, rng.integers(0, 3, profiles))
        theirs = theirs * (rng.random(profiles) < 0.7)
        sizes["salt_obs"] = theirs.sum() + rng.choice([0, 2])
        variables["salt_size"] = counted("profile", theirs, "salt_obs")
        variables["salt"] = numbers("salt_obs")
    elif form == "bins":
        variables["temp"] = numbers(*rng.permutation(["obs", "bin"]).tolist())
        variables["day"] = numbers(*rng.permutation(["profile", "bin"]).tolist())
        variables["band"] = numbers("bin")
    variables |= {"lat": numbers(place), "lon": numbers(place)}
    variables["name"] = place, rng.choice(["a", "b", "c"], sizes[place]).astype(object)
    return xr.Dataset(variables)

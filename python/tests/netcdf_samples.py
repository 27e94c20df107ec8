"""Small random NetCDF files, written without any encoding, so that they can hold what xarray
would never write."""

import math
from random import Random

import netCDF4
import numpy as np

from time_samples import times

CLASSIC_TYPES = ["i1", "i2", "i4", "f4", "f8"]
ALL_TYPES = [*CLASSIC_TYPES, "u1", "u2", "u4", "i8", "u8"]
FORMATS = {
    "NETCDF3_CLASSIC": CLASSIC_TYPES,
    "NETCDF3_64BIT_OFFSET": CLASSIC_TYPES,
    "NETCDF3_64BIT_DATA": ALL_TYPES,
    "NETCDF4_CLASSIC": CLASSIC_TYPES,
    "NETCDF4": ALL_TYPES,
}
DIMENSIONS = ["time", "z", "lat", "N_PROF"]
VARIABLES = ["temp", "PSAL", "flag", "a", "b", "Z9", "sea level", "höhe", "u.v", "lon"]
ATTRIBUTES = ["title", "long_name", "valid_range", "comment", "axis", "Größe", "a b", "_own"]
TEXTS = ["", " ", "a", "A", "ab", "ab  ", " x", "none", "NaN", "é", "°C", "海", "a\nb", "1.5"]
RAW_TEXTS = [b"caf\xe9", b"\xff\xfe", b"a\0b", b"end\0", b"\0", b"\xe6\xb5", b"\xf0\x9f a"]


def write_sample(path, seed):
    """Returns the options with which to ingest the file."""
    random = Random(seed)
    format = random.choices(list(FORMATS), [2, 1, 1, 2, 6])[0]
    with netCDF4.Dataset(path, "w", format=format) as root:
        has_fills = random.random() > 0.05
        if not has_fills:
            root.set_fill_off()
        writers = [_Writer(random, root, {}, has_fills)]
        while format == "NETCDF4" and len(writers) < 3 and random.random() < 0.2:
            group = writers[-1].group.createGroup(random.choice(["inner", "Data"]))
            writers.append(_Writer(random, group, writers[-1].sizes, has_fills))
        for writer in writers:
            writer.write()
        chosen = random.choice(writers)
        options = {"casting": "no" if random.random() < 0.2 else "lossless"}
        if chosen.group is not root:
            options["group"] = chosen.group.path[random.randrange(2) :]
    if random.random() < 0.3:
        cut = random.sample(list(chosen.sizes), min(len(chosen.sizes), random.randint(1, 2)))
        options["chunks"] = {name: random.randint(1, 3) for name in cut}
    return options


class _Writer:
    """Fills one group."""

    def __init__(self, random, group, inherited, has_fills):
        self.random, self.group, self.sizes = random, group, dict(inherited)
        self.types = FORMATS[group.data_model]
        self.is_hdf5 = group.data_model.startswith("NETCDF4")
        self.is_enhanced = group.data_model == "NETCDF4"
        self.has_fills, self.unlimited = has_fills, []
        self.own = random.sample(DIMENSIONS, random.randint(0 if inherited else 1, 3))
        for name in self.own:
            may_grow = self.is_enhanced or not self.unlimited
            if may_grow and self.chance(0.3):
                self.unlimited.append(name)
            size = random.choice([1, 2, 3, 4, 5, 9] + [0] * (name in self.unlimited))
            group.createDimension(name, None if name in self.unlimited else size)
            self.sizes[name] = size

    def chance(self, probability):
        return self.random.random() < probability

    def write(self):
        random = self.random
        indexes = [name for name in self.own if self.chance(0.5)]
        names = indexes + random.sample(VARIABLES, random.choice([0, 1, 2, 2, 3, 3, 4, 9]))
        random.shuffle(names)
        for name in names:
            is_index = name in indexes and self.chance(0.9)
            kinds = [self.numbers, self.times, self.characters, self.strings]
            kind = random.choices(kinds, [5, 2, 2, 2 * self.is_enhanced])[0]
            kind(name, [name] if is_index else self.dimensions(at_least=int(name in indexes)))
        for owner in [self.group, *self.group.variables.values()]:
            if names and self.chance(0.12):
                listed = random.choices([*names, *names, "absent"], k=random.randint(0, 3))
                owner.setncattr("coordinates", random.choice([" ", "  "]).join(listed))
        self.describe(self.group)

    def dimensions(self, at_least=0):
        count = max(at_least, self.random.choice([0, 1, 1, 1, 2, 2, 3]))
        names = self.random.sample(list(self.sizes), min(count, len(self.sizes)))
        return names if self.is_enhanced else sorted(names, key=lambda it: it not in self.unlimited)

    def count(self, dims):
        return math.prod(self.sizes[name] for name in dims)

    def extra_dimension(self, name, size):
        if name not in self.group.dimensions:
            self.group.createDimension(name, size)
        return name

    def values(self, dtype, count):
        """Few enough different ones that a fill drawn from them is met."""
        if np.dtype(dtype).kind == "f":
            pool = [0, -0.0, 1, 0.1, -999, 99.99, 1e20, np.nan, np.inf, 1e-40]
            pool += [self.random.gauss(0, 100) for _ in range(5)]
        else:
            low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
            pool = [0, 1, 2, 99, low, low + 1, high, high - 1, max(low, -1)]
            pool += [self.random.randint(low, high) for _ in range(3)]
        return np.array(self.random.choices(pool, k=count), dtype)

    def numbers(self, name, dims):
        random, attrs = self.random, {}
        dtype = np.dtype(random.choice(self.types))
        values = self.values(dtype, self.count(dims))
        if self.chance(0.4):
            attrs["_FillValue"] = self.values(dtype, 1)[0]
        if self.chance(0.2):
            fills = self.values(random.choice([dtype, *self.types[-5:]]), random.choice([1, 1, 3]))
            attrs["missing_value"] = random.choice([fills, fills, values[:1], np.nan, "-999"])
        if self.chance(0.12):
            attrs["_Unsigned"] = random.choice(["true", "true", "false", "True"])
        if self.chance(0.3):
            for key in random.sample(["scale_factor", "add_offset"], random.choice([1, 2, 2])):
                packing = np.dtype(random.choices(["f4", "f8", "i2"], [10, 8, 1])[0])
                attrs[key] = packing.type(random.choice([1, 0.01, 273.15, -2.5, 0]))
        if self.chance(0.06):
            attrs["dtype"] = "bool"
        if self.chance(0.3):
            attrs["units"] = random.choice(["m", "1", "days", "seconds", "hours", "day", ""])
        if self.chance(0.05):
            attrs["least_significant_digit"] = np.int32(2)
        self.variable(name, dtype, dims, values, attrs)

    def times(self, name, dims):
        has_bounds = self.chance(0.2)
        count = self.count(dims)
        attrs, values = times(self.random, count * 3, self.types)
        if has_bounds:
            attrs["bounds"] = f"{name}_bnds"
        # The default fill is no time, so a time without a fill of its own is written in full.
        whole = "_FillValue" not in attrs
        self.variable(name, values.dtype, dims, values[:count], attrs, whole)
        if has_bounds and self.chance(0.9):
            own = {key: attrs[key] for key in attrs if key != "bounds" and self.chance(0.3)}
            dims = [*dims, self.extra_dimension("nv", 2)]
            self.variable(attrs["bounds"], values.dtype, dims, values[count:], own, whole=True)

    def characters(self, name, dims):
        random, attrs = self.random, {}
        width = random.choice([1, 2, 4, 8]) if self.chance(0.75) else None
        encoding = random.choice(["utf-8", "UTF-8", "ascii", "latin1", "ISO-8859-1", *[None] * 12])
        texts = [text.encode(encoding or "utf-8", "ignore") for text in TEXTS]
        texts += [] if encoding else RAW_TEXTS
        texts = [text for text in texts if len(text) <= (width or 1)]
        pads = random.choice([[b" "], [b"\0"], [b" ", b"\0"]])
        texts = random.choices(texts, k=self.count(dims))
        joined = b"".join(text.ljust(width or 1, random.choice(pads)) for text in texts)
        if encoding:
            attrs["_Encoding"] = encoding
        if self.chance(0.35):
            attrs["_FillValue"] = random.choices([b" ", b"\0", b"a", b"\xff"], [20, 6, 6, 1])[0]
        if self.chance(0.1):
            attrs["missing_value"] = random.choice(["a", " ", "none", np.int16(-9)])
        if width:
            dims = [*dims, self.extra_dimension(f"string{width}", width)]
        self.variable(name, np.dtype("S1"), dims, np.frombuffer(joined, "S1"), attrs)

    def strings(self, name, dims):
        fills = [key for key in ["_FillValue", "missing_value"] if self.chance(0.2)]
        attrs = {key: self.random.choice(["", "none", "é"]) for key in fills}
        values = np.array(self.random.choices(TEXTS, k=self.count(dims)), object)
        self.variable(name, str, dims, values, attrs)

    def variable(self, name, dtype, dims, values, attrs, whole=False):
        random, attrs = self.random, dict(attrs)
        sizes = {key: len(it) for key, it in self.group.dimensions.items()} | self.sizes
        shape = [sizes[it] for it in dims]
        storage = self.storage(dtype, dims, shape) if self.is_hdf5 else {}
        if storage.get("endian"):
            dtype = dtype.newbyteorder(">")
        fill = attrs.pop("_FillValue", None)
        variable = self.group.createVariable(name, dtype, dims, fill_value=fill, **storage)
        variable.set_auto_maskandscale(False)
        variable.set_auto_chartostring(False)
        values = values.reshape(shape)
        grows = [it.isunlimited() for it in variable.get_dims()]
        # The library scrambles a short variable with an unlimited dimension that is not its first,
        # and crashes on such strings.
        if dims and not whole and not any(grows[1:]) and self.chance(0.2):
            ends = [random.randint(1, max(size, 1)) for size in shape]
            # Without fills, a hole reads as whatever the library's memory held.
            values = values[tuple(map(slice, ends if self.has_fills else ends[: grows[0]]))]
        if values.size and (whole or not self.has_fills or self.chance(0.95)):
            region = tuple(map(slice, values.shape)) or ...
            variable[region] = values if dims or dtype is not str else values.item()
        for key in random.sample(list(attrs), len(attrs)):
            variable.setncattr(key, attrs[key])
        self.describe(variable)

    def storage(self, dtype, dims, shape):
        random, storage = self.random, {}
        is_number = dtype is not str and dtype.kind != "S"
        if is_number and self.chance(0.1):
            storage["endian"] = "big"
        if dims and self.chance(0.4):
            storage["chunksizes"] = [random.randint(1, max(size, 1)) for size in shape]
        if dims and dtype is not str and self.chance(0.4):
            filters = ["zlib", "zlib", None]
            filters += ["zstd"] * self.group.has_zstd_filter()
            filters += ["bzip2"] * self.group.has_bzip2_filter()
            # szip needs a whole block in each chunk, and no checksum among its numbers.
            has_checksum = self.chance(0.3)
            has_block = math.prod(storage.get("chunksizes", [0])) >= 4
            is_fixed = all(it in self.own and it not in self.unlimited for it in dims)
            if is_number and has_block and is_fixed and not has_checksum:
                filters += ["szip"] * 3 * self.group.has_szip_filter()
            storage |= {
                "compression": random.choice(filters),
                "complevel": random.randint(1, 9),
                "shuffle": self.chance(0.5),
                "fletcher32": has_checksum,
                "szip_coding": random.choice(["nn", "ec"]),
                "szip_pixels_per_block": 4,
            }
        return storage

    def describe(self, owner):
        """HDF5 keeps more than eight attributes in a heap, and reuses the room of deleted ones."""
        random = self.random
        names = random.sample(ATTRIBUTES, random.choice([0, 0, 1, 2, 4]))
        if self.chance(0.08):
            names += [f"key{number}" for number in random.sample(range(99), random.randint(5, 40))]
        for name in names:
            self.attribute(owner, name)
        if names and self.chance(0.2):
            for name in random.sample(names, random.randint(1, len(names))):
                if self.chance(0.7):
                    owner.delncattr(name)
                if self.chance(0.6):
                    self.attribute(owner, name)

    def attribute(self, owner, name):
        random = self.random
        if self.is_enhanced and self.chance(0.15):
            texts = random.choices(TEXTS, k=random.randint(1, 3))
            owner.setncattr_string(name, texts if len(texts) > 1 else texts[0])
        elif self.chance(0.5):
            text = random.choice(TEXTS) * random.choices([1, 3000], [30, 1])[0]
            raw = random.choice(RAW_TEXTS) if self.chance(0.15) else text.encode()
            owner.setncattr(name, random.choice([text, raw]))
        else:
            count = random.choice([0, 1, 1, 1, 1, 2, 5])
            owner.setncattr(name, self.values(random.choice(self.types), count))

"""Random datasets, in memory."""

from typing import NamedTuple

import numpy as np

from .columns import DIMS, WORDS, value_pools


class Variable(NamedTuple):
    dims: list
    values: np.ndarray
    mask: np.ndarray

    def masked(self):
        """The values, with NaN and NaT masked too."""
        return np.ma.array(self.values, mask=self.mask | (self.values != self.values))


class Dataset(NamedTuple):
    variables: dict
    attrs: dict
    # The attribute `units` of the variable `d`.
    units: str | None


class DatasetMaker:
    """Makes the datasets of one table. The first has every variable, dimension and attribute."""

    def __init__(self, random):
        self.random = random
        self.numpy_random = np.random.default_rng(random.getrandbits(64))
        # A wild table has -0.0, inf, inexact floats and extreme integers.
        self.wild = random.random() < 0.5
        self.shape = random.choice(["small"] * 5 + ["profiles"] * 2 + ["grid"] * 2)
        self.pools = value_pools(random, self.wild)
        self.anchor = random.choice(["a"] * 5 + ["i", "s", "tm"])
        # In a regular table, a variable has the same dimensions in every dataset.
        self.regular = random.random() < 0.5
        patterns = [None, None, "pool", "constant", "runs"]
        self.patterns = {name: random.choice(patterns) for name in self.pools}
        self.masking = {name: random.choice([0, 0, 0.3]) for name in self.pools}

    def datasets(self):
        least, most = {"small": (5, 80), "profiles": (200, 500), "grid": (3, 6)}[self.shape]
        datasets = []
        for number in range(self.random.randint(least, most)):
            if number == 0 or not self.regular:
                layout = self.layout(number)
            datasets.append(self.dataset(number, layout))
        return datasets

    def layout(self, number):
        """The dimensions of each variable."""
        random = self.random
        dims = random.sample(DIMS, 4) if random.random() < 0.5 else DIMS
        if number > 0 and self.shape != "grid":
            dims = dims[: random.randint(0, 4)]
        return {
            name: dims
            if name == self.anchor or random.random() < 0.4
            else random.sample(dims, random.randint(0, len(dims)))
            for name in self.pools
        }

    def sizes(self):
        random = self.random
        if self.shape == "small":
            return {dim: random.choices(range(5), [1, 6, 10, 10, 4])[0] for dim in DIMS}
        if self.shape == "profiles":
            sizes = [random.choice([1, 1, 2]), random.choice([0, 1, 5, 40, 130]), 1, 1]
        else:
            sizes = [random.randint(1, 3), random.randint(1, 2), random.randint(60, 130)]
            sizes.append(random.choice([128, 141]))
        return dict(zip(DIMS, sizes, strict=True))

    def dataset(self, number, layout):
        random, sizes, variables = self.random, self.sizes(), {}
        for name, dims in layout.items():
            if number > 0 and random.random() < 0.12:
                continue
            shape = [sizes[dim] for dim in dims]
            if number > 0 and not self.regular and name != self.anchor and random.random() < 0.08:
                extra, size = random.choice([("one", 1), ("misfit", 2)])
                dims, shape = [*dims, extra], [*shape, size]
            elif dims and random.random() < 0.04:
                shape[random.randrange(len(dims))] = 1
            count = int(np.prod(shape))
            values, mask = self.values(name, count), self.mask(name, count)
            variables[name] = Variable(dims, values.reshape(shape), mask.reshape(shape))
        attrs = {"id": number}
        for key, value in [("kind", number % 3), ("ship", random.choice(WORDS))]:
            if number == 0 or random.random() < 0.8:
                attrs[key] = value
        return Dataset(variables, attrs, random.choice(["K", "degC", None]) if number else "K")

    def values(self, name, count):
        """Each pattern leads Lance to another encoding."""
        random, draw, pool = self.random, self.numpy_random, self.pools[name]
        patterns = ["pool", "few", "constant", "runs", "sorted", "many"]
        pattern = self.patterns[name] or random.choice(patterns)
        if pattern == "constant":
            return np.repeat(pool[-1:] if random.random() < 0.2 else pool[1:2], count)
        if pattern == "runs":
            return np.repeat(draw.choice(pool, count // 50 + 1), 50)[:count]
        if pattern == "many" and pool.dtype.kind in "fiu":
            step = 1 / 8 if pool.dtype.kind == "f" else 1
            return (draw.integers(0, 200, count) * step).astype(pool.dtype)
        if pattern == "many" and name == "w":
            return np.char.add("ab", draw.integers(0, 10**6, count).astype("U6"))
        values = draw.choice(draw.choice(pool, 2) if pattern == "few" else pool, count)
        return np.sort(values) if pattern == "sorted" else values

    def mask(self, name, count):
        is_masked = self.random.random() < self.masking[name]
        share = self.random.choice([0.01, 0.3, 1]) if is_masked else 0
        return self.numpy_random.random(count) < share

"""Random queries on the datasets view.

Flat rows have no nd values. So NumPy works out each test or function of a variable, as a column.
"""

import re

import numpy as np
import pyarrow as pa

from .columns import DAY, DIMS, FLOATS, ID, KIND, WORDS
from .query import COMPARISONS, TABLE, Query, quoted

MIRRORED = {"=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<="}
NUMBERS = [-40, -2, -1.5, -0.0, 0, 0.1, 0.5, 1, 2, 2.5, 7, 17, 17.01, 17.125, 100, 255, 256, 40000]
NUMBERS += [1e300, 2.0**53, 2**53 + 1, 2**63 - 1, 2**64 - 1]


def dataset_query(table, random):
    maker = DatasetQueries(table, random)
    flat_sql = maker.query()
    sql = re.sub(r"\bknown\d+\b", lambda name: maker.expressions[name[0]], flat_sql)
    return Query(sql, flat_sql, pa.table(maker.columns))


def compare(values, op, literal):
    if values.dtype.kind == "f" or isinstance(literal, float):
        values, literal = values.astype("f8"), float(literal)
    return COMPARISONS[op](values, literal)


class DatasetQueries:
    """Makes one query on flat rows, with their `columns` and the `expressions` that these hold."""

    def __init__(self, table, random):
        self.table, self.random = table, random
        self.columns, self.expressions = {}, {}

    def query(self):
        choice = self.random.choice
        key = self.known(ID, lambda dataset: dataset.attrs["id"], pa.int64())
        source = f"{TABLE} WHERE {self.condition(2)}" if self.random.random() < 0.9 else TABLE
        match choice(["keys", "values", "groups", "limit", "subquery"]):
            case "keys":
                return f"SELECT {key} AS c0 FROM {source}"
            case "values":
                columns = f"{key} AS c0, {self.scalar()} AS c1, {self.condition(1)} AS c2"
                return f"SELECT {columns} FROM {source}"
            case "groups":
                columns = f"{self.condition(0)} AS c0, count(*) AS c1, max({self.scalar()}) AS c2"
                return f"SELECT {columns} FROM {source} GROUP BY 1"
            case "limit":
                limit = f"LIMIT {choice([1, 4, 1000])} OFFSET {choice([0, 2])}"
                return f"SELECT count(*) AS c0 FROM (SELECT {key} FROM {source} {limit})"
            case "subquery":
                return (
                    f"SELECT {key} AS c0, {self.scalar()} AS c1 FROM {TABLE} "
                    f"WHERE {key} IN (SELECT {key} + 1 FROM {source}) ORDER BY 1 DESC LIMIT 9"
                )

    def known(self, sql, of_dataset, type):
        """The name of a new flat column, which holds what `sql` gives on the view."""
        name = f"known{len(self.columns)}"
        self.columns[name] = pa.array([of_dataset(it) for it in self.table.datasets], type)
        self.expressions[name] = sql
        return name

    def known_of(self, name, sql, of_variable, type):
        """The same for a function of one variable, which is NULL where that is absent."""

        def of_dataset(dataset):
            return of_variable(dataset.variables[name]) if name in dataset.variables else None

        return self.known(sql, of_dataset, type)

    def literal(self, name):
        """Something to compare the variable with, as SQL and as a value."""
        choice = self.random.choice
        match self.table.pools[name].dtype.kind:
            case "U":
                text = choice([*WORDS, "1", "2", "4", " ", "ab5"])
                return quoted(text), text
            case "M":
                time = DAY + np.timedelta64(choice([-400, 0, 0, 1, 31, 59, 366]), "D")
                time = time + np.timedelta64(choice([0, 0, 500, 43_200_000]), "ms")
                return f"{choice(['', 'TIMESTAMP '])}'{time}'", time
            case kind:
                value = choice([True, False] if kind == "b" else NUMBERS)
                return repr(value), value

    def element_test(self):
        choice = self.random.choice
        name, op = choice(list(self.table.pools)), choice(list(COMPARISONS))
        (a_sql, a), (b_sql, b), values = self.literal(name), self.literal(name), f"{name}.values"
        between, members = f"BETWEEN {a_sql} AND {b_sql}", f"IN ({a_sql}, {b_sql})"
        forms = {
            f"{values} {op} {a_sql}": lambda x: compare(x, op, a),
            f"{a_sql} {MIRRORED[op]} {values}": lambda x: compare(x, op, a),
            f"nd_any({name}, '{op}', {a_sql})": lambda x: compare(x, op, a),
            f"{values} {between}": lambda x: compare(x, ">=", a) & compare(x, "<=", b),
            f"{values} NOT {between}": lambda x: compare(x, "<", a) | compare(x, ">", b),
            f"{values} {members}": lambda x: compare(x, "=", a) | compare(x, "=", b),
            f"{values} NOT {members}": lambda x: compare(x, "<>", a) & compare(x, "<>", b),
        }
        sql, passes = choice(list(forms.items()))
        return self.known_of(
            name, f"({sql})", lambda it: bool(passes(it.masked().compressed()).any()), pa.bool_()
        )

    def scalar(self):
        choice = self.random.choice
        name, dim = choice([*FLOATS, "i", "q"]), choice(DIMS)
        function = choice(["min", "max", "min", "max", "sum", "mean", "count", "size", "length"])

        def size(variable):
            return dict(zip(variable.dims, variable.values.shape, strict=True)).get(dim)

        def reduced(variable):
            values = variable.masked().compressed().astype("f8")
            with np.errstate(all="ignore"):
                return float(getattr(values, function)()) if len(values) else None

        counts = {
            "size": (f"nd_size({name}, '{dim}')", size),
            "count": (f"nd_count({name})", lambda it: int(it.masked().count())),
            "length": (f"cardinality({name}.values)", lambda it: it.values.size),
        }
        if function in counts:
            return self.known_of(name, *counts[function], pa.int64())
        return self.known_of(name, f"nd_{function}({name})", reduced, pa.float64())

    def condition(self, depth):
        random = self.random
        if depth == 0 or random.random() < 0.4:
            return self.test()
        first = self.condition(depth - 1)
        if random.random() < 0.25:
            return f"(NOT {first})"
        return f"({first} {random.choice(['AND', 'OR'])} {self.condition(depth - 1)})"

    def test(self):
        choice = self.random.choice
        op, no = choice(list(COMPARISONS)), choice(["", "NOT "])
        match choice(["kind", "units", "presence", "scalar", "scalar", "truth", *["element"] * 6]):
            case "kind":
                kind = self.known(KIND, lambda it: it.attrs.get("kind"), pa.int64())
                return choice([f"({kind} {op} 1)", f"({kind} IS {no}NULL)"])
            case "units":
                units = self.known(
                    "d.attrs.units",
                    lambda it: it.units if "d" in it.variables else None,
                    pa.string(),
                )
                return choice([f"({units} {op} 'K')", f"({units} IS {no}NULL)"])
            case "presence":
                name = choice(list(self.table.pools))
                return f"({self.known_of(name, name, lambda _: 1, pa.int64())} IS {no}NULL)"
            case "scalar":
                return f"({self.scalar()} {op} {choice([0, 1, 2, 2.5, 100, -40])})"
            case "truth":
                return f"({self.element_test()} IS {no}{choice(['NULL', 'TRUE', 'FALSE'])})"
            case "element":
                return self.element_test()

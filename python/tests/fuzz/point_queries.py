"""Random queries on the points view. The same text runs on flat rows."""

from .columns import CELL, FLOATS, ID, INTEGERS, KIND, TEXTS
from .point_expressions import PointExpressions
from .query import COMPARISONS, TABLE, Query

VARIABLES = [*FLOATS, *INTEGERS, *TEXTS, "tm"]


def point_query(table, random):
    maker = PointQueries(table, random)
    sql = maker.query()
    return Query(sql, sql, table.points, maker.ordered, frozenset(maker.differences))


def numbered(expressions):
    return ", ".join(f"{expression} AS c{n}" for n, expression in enumerate(expressions))


class PointQueries(PointExpressions):
    """Makes one query, which has exactly one right answer."""

    ordered = False

    def query(self):
        forms = [*[self.grouped] * 9, *[self.rows] * 4, self.rolled_up, self.over_groups]
        forms += [self.limited, self.top_groups, self.joined, self.with_subquery, self.combined]
        forms += [self.summed_up, self.best, self.looked_up] * 2
        # A window gives a row for each point, which is slow to compare.
        return self.either(*forms, *[self.windowed] * (len(self.table.points) < 50_000))

    def source(self):
        return TABLE if self.chance(0.15) else f"{TABLE} WHERE {self.condition()}"

    def several(self, make, least, most):
        return list(dict.fromkeys(make() for _ in range(self.random.randint(least, most))))

    def top(self, columns):
        self.ordered = True
        either = self.either
        order = ", ".join(
            f"c{n} {either('ASC', 'DESC')} NULLS {either('FIRST', 'LAST')}" for n in range(columns)
        )
        return f" ORDER BY {order} LIMIT {either(1, 3, 20, 500)} OFFSET {either(0, 0, 2)}"

    def grouped(self):
        either, keys = self.either, self.several(self.value, 0, 3)
        measures = self.several(self.plain_aggregate if self.chance(0.6) else self.aggregate, 1, 3)
        sql = f"SELECT {numbered(keys + measures)} FROM {self.source()}"
        if keys:
            sql += f" GROUP BY {', '.join(str(n + 1) for n in range(len(keys)))}"
        if self.chance(0.2):
            measure = either("count(*)", "max(a)", "min(i)", "count(f)")
            sql += f" HAVING {measure} {either(*COMPARISONS)} {either(0, 1, 2, 7)}"
        return sql + (self.top(len(keys)) if keys and self.chance(0.25) else "")

    def summed_up(self):
        """Stats and shapes may hold the answer."""
        either = self.either

        def fact():
            variable = either(self.table.anchor, *VARIABLES)
            return either("count(*)", *[f"{name}({variable})" for name in ("count", "min", "max")])

        where = either("", "", "", f" WHERE {KIND} = 1")
        return f"SELECT {numbered(self.several(fact, 1, 3))} FROM {TABLE}{where}"

    def best(self):
        """The filter of the sort may skip datasets."""
        columns = self.random.sample(VARIABLES, self.random.randint(1, 3))
        source = self.either(TABLE, f"{TABLE} WHERE {columns[0]} IS NOT NULL", self.source)
        return f"SELECT {numbered(columns)} FROM {source}{self.top(len(columns))}"

    def looked_up(self):
        """The filter of the join may skip datasets."""
        either = self.either
        keys = ["i", "q", "s", "tm", "a", "f", "d", "(i % 3)", KIND, "_index_x"]
        keys = self.random.sample(keys, self.random.randint(1, 2))
        order = ", ".join(f"c{n} {either('ASC', 'DESC')} NULLS FIRST" for n in range(len(keys)))
        few = f"SELECT DISTINCT {numbered(keys)} FROM {self.source()} ORDER BY {order}"
        equals = either("=", "=", "=", "IS NOT DISTINCT FROM")
        on = " AND ".join(f"({key} {equals} o.c{n})" for n, key in enumerate(keys))
        measures = numbered(self.several(self.plain_aggregate, 1, 2))
        return (
            f"SELECT {measures} FROM ({few} LIMIT {either(1, 3, 200)}) o "
            f"{either('', '', 'LEFT', 'RIGHT')} JOIN {TABLE} ON {on}"
        )

    def rolled_up(self):
        keys = self.random.sample(["i", "s", "b", "a", "_index_t", "tm"], 2)
        return (
            f"SELECT {numbered([*keys, 'count(*)', 'count(a)', 'sum(i)'])} FROM {self.source()} "
            f"GROUP BY {self.either('ROLLUP', 'CUBE')} ({', '.join(keys)})"
        )

    def rows(self):
        columns = self.several(self.value, 1, 4)
        sql = f"SELECT {self.either('', '', 'DISTINCT ')}{numbered(columns)} FROM {self.source()}"
        return sql + (self.top(len(columns)) if self.chance(0.4) else "")

    def limited(self):
        either = self.either
        rows = f"SELECT {either('', 'DISTINCT ')}{self.value()} AS v FROM {self.source()}"
        limit = f"LIMIT {either(1, 5, 100, 70000)} OFFSET {either(0, 3, 200)}"
        return f"SELECT count(*) AS c0 FROM ({rows} {limit})"

    def top_groups(self):
        self.ordered = True
        either = self.either
        best, direction = either(("max", "DESC"), ("min", "ASC"))
        groups = (
            f"SELECT {either('i', 's', ID, '_index_y')} AS k, {best}({self.number()}) AS m "
            f"FROM {self.source()} GROUP BY 1 "
            f"ORDER BY m {direction} NULLS LAST LIMIT {either(1, 3, 10)}"
        )
        return f"SELECT m AS c0 FROM ({groups}) ORDER BY 1"

    def joined(self):
        either = self.either
        key = either("i", "s", "tm", "q", ID, "_index_x", "f", "round(d)", "(d - f)")
        sides = [
            f"(SELECT {key} AS k, {self.number()} AS v FROM {self.source()})",
            f"(SELECT {key} AS k, max({self.number()}) AS v FROM {self.source()} GROUP BY 1)",
        ]
        left, right = self.random.sample(sides, 2)
        measures = numbered(["count(*)", "count(p.k)", "count(o.k)", "min(p.v)", "max(o.v)"])
        return (
            f"SELECT {measures} FROM {left} p {either('', 'LEFT', 'RIGHT', 'FULL')} JOIN {right} o "
            f"ON p.k = o.k{either('', ' AND p.v < o.v')}"
        )

    def with_subquery(self):
        either, source = self.either, self.source()
        x, no = either("i", "s", "tm", "q", "a", ID), either("", "NOT ")
        test = either(
            f"{x} {no}IN (SELECT {x} FROM {source})",
            f"{x} {either(*COMPARISONS)} (SELECT {either('min', 'max')}({x}) FROM {source})",
            f"{no}EXISTS (SELECT 1 FROM (SELECT DISTINCT q AS k FROM {source}) o WHERE o.k = i)",
        )
        measures = numbered(self.several(self.plain_aggregate, 1, 2))
        return f"SELECT {measures} FROM {TABLE} WHERE {test} AND {self.test()}"

    def combined(self):
        columns = self.either("i", "s", "tm", "a, s", f"{KIND}, i")
        word = self.either("UNION", "UNION ALL", "INTERSECT", "EXCEPT")
        return f" {word} ".join(f"SELECT {columns} FROM {self.source()}" for _ in range(2))

    def windowed(self):
        either = self.either
        call, frame = either(
            ("row_number()", ""),
            lambda: (f"lag({self.value()})", ""),
            *[(it, " ROWS 2 PRECEDING") for it in ("sum(i)", "count(a)", "max(f)")],
        )
        order = ", ".join(f"{column} NULLS FIRST" for column in CELL)
        window = (
            f"PARTITION BY {either(ID, 's', 'b', 'a', KIND, f'{KIND}, i')} ORDER BY {order}{frame}"
        )
        return f"SELECT {numbered([*CELL, f'{call} OVER ({window})'])} FROM {self.source()}"

    def over_groups(self):
        """The planner knows that the keys of the inner query are unique, and uses that."""
        either, sample = self.either, self.random.sample
        k, j = sample(["i", "q", KIND, "_index_x", "_index_t"], 2)
        computed = either(f"{k} % 2", "count(*) % 2", "max(i)", j)
        columns = sample([f"{computed} AS e", f"{k} AS k", f"{j} AS j", "count(a) AS n"], 4)
        groups = f"(SELECT {', '.join(columns)} FROM {self.source()} GROUP BY {k}, {j})"
        if self.chance(0.3):
            groups += f" WHERE {either(*'ekjn')} {either('> 0', '= 1', 'IS NULL')}"
        names = sample("ekjn", self.random.randint(1, 3))
        return either(
            f"SELECT DISTINCT {numbered(names)} FROM {groups}",
            f"SELECT {numbered([names[0], 'count(*)'])} FROM {groups} GROUP BY {', '.join(names)}",
            lambda: f"SELECT {numbered(names)} FROM {groups}{self.top(len(names))}",
        )

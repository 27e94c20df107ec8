"""Random expressions on the columns of the points view."""

from . import dialect
from .columns import CELL, FLOATS, INTEGERS, KIND, SHIP, TEXTS, WORDS
from .dialect import WIDE, Difference
from .query import COMPARISONS, quoted

NUMBERS = ["-40", "-2", "-1.5", "0", "0", "0.5", "1", "2", "2.5", "3", "7", "17.125", "17", "100"]
WILD_NUMBERS = [
    *["0.1", "0.3", "17.01", "-0.0", "0.0", "1e300", "-1e300", "1e-40"],
    *["-1", "255", "256", "40000", "16777217", "9007199254740993", "9007199254740992.0"],
    *["9223372036854775807", "9223372036854775808", "-9223372036854775808"],
    *["18446744073709551615", "1.8446744073709552e19"],
    *["CAST('NaN' AS DOUBLE)", "CAST('inf' AS DOUBLE)", "CAST('-inf' AS FLOAT)"],
    *["CAST(0.1 AS FLOAT)", "CAST(2.5 AS DECIMAL(10,2))", "CAST(NULL AS INT)"],
]
DAYS = ["2018-11-27", "2020-01-01", "2020-01-02", "2020-02-01", "2020-02-29", "2021-01-01"]
CLOCKS = ["", "", " 12:00:00", " 18:00:00", " 00:00:00.5", " 00:00:00.000001"]
TIMES = [
    "date_trunc('month', tm)",
    "date_trunc('day', tm)",
    "CAST(tm AS DATE)",
    "(tm + INTERVAL '1 day')",
    "CAST(tm AS TIMESTAMP)",
]
PATTERNS = ["a%", "%b", "_", "%", "z%a", "1", "%1%"]
PAIRED_MOMENTS = ["covar_pop", "covar_samp", "regr_count", "regr_avgx", "regr_avgy", "regr_sxx"]


class PointExpressions:
    """Each method returns SQL. `depth` bounds its nesting."""

    def __init__(self, table, random):
        self.table, self.random = table, random
        self.differences = set()

    def either(self, *choices):
        """One of the choices. One that is a function is called, and only if it is chosen."""
        choice = self.random.choice(choices)
        return choice() if callable(choice) else choice

    def chance(self, probability):
        return self.random.random() < probability

    def differing(self, difference, sql):
        self.differences.add(difference)
        return sql

    def number_literal(self):
        return self.either(*(WILD_NUMBERS if self.table.wild and self.chance(0.4) else NUMBERS))

    def text_literal(self):
        return quoted(self.either(*WORDS, "1", "1", "2", "4", " ", "K", "ab5"))

    def time_literal(self):
        day, clock = self.either(*DAYS), self.either(*CLOCKS)
        return self.either(
            *[f"TIMESTAMP '{day}{clock}'"] * 2, f"DATE '{day}'", f"'{day}'", f"'{day}{clock}'"
        )

    def integer(self, depth=1):
        if depth == 0 or self.chance(0.55):
            return self.either(*INTEGERS, "i", "i", KIND, *CELL)
        either = self.either
        x, y = (either("i", "i", "q", "q", f"l{WIDE}", KIND, *CELL) for _ in range(2))
        target = either("TINYINT", "INT", "BIGINT", "INT UNSIGNED")
        return either(
            f"({x} % {self.random.randint(2, 5)})",
            f"({x} / {self.random.randint(2, 9)})",
            *[f"({x} {either(*'+-*')} {y})"] * 2,
            f"abs({x})",
            f"coalesce({x}, 2)",
            f"nullif({x}, 1)",
            f"length({self.text(0)})",
            "CAST(b AS INT)",
            f"date_part('{either('year', 'month', 'day', 'hour')}', tm)",
            f"TRY_CAST({either(*INTEGERS, *TEXTS)} AS {target})",
            lambda: self.differing(
                Difference.CAST_TO_INTEGER, f"TRY_CAST({either(*FLOATS)} AS {target})"
            ),
            lambda: f"CASE WHEN {self.test(0)} THEN {x} ELSE 1 END",
        )

    def real(self, depth=1):
        if depth == 0 or self.chance(0.55):
            return self.either(*FLOATS)
        either, x, y = self.either, self.real(depth - 1), self.real(depth - 1)
        return either(
            *[f"{either('floor', 'ceil', 'round')}({x}{either('', ' / 2', ' / 8')})"] * 2,
            *[f"({x} {either(*'+-*')} {y})"] * 2,
            f"abs({x})",
            f"(-{x})",
            f"({x} * 2 + i)",
            f"coalesce({x}, {y}, 1)",
            f"{either('greatest', 'least')}({x}, {y})",
            f"CAST({either(*FLOATS, *INTEGERS)} AS {either('DOUBLE', 'FLOAT')})",
            lambda: f"CASE WHEN {self.test(0)} THEN {x} END",
            lambda: f"CASE WHEN {self.test(0)} THEN {x} WHEN {self.test(0)} THEN 2 ELSE {y} END",
        )

    def number(self, depth=1):
        return self.real(depth) if self.chance(0.55) else self.integer(depth)

    def text(self, depth=1):
        if depth == 0 or self.chance(0.7):
            return self.either(*TEXTS, *TEXTS, SHIP, '"d.units"')
        x, y = self.text(0), self.text(0)
        return self.either(
            f"upper({x})",
            f"substr({x}, 1, 2)",
            f"({x} || {y})",
            f"coalesce({x}, 'none')",
            f"trim({x})",
            "CAST(i AS VARCHAR)",
            lambda: f"CASE WHEN {self.test(0)} THEN {x} {self.either('', f'ELSE {y}')} END",
        )

    def time(self):
        return "tm" if self.chance(0.7) else self.either(*TIMES)

    def value(self):
        return self.either(
            *[self.real, self.integer] * 4, *[self.text, self.time] * 2, "b", self.test
        )

    def test(self, depth=1, column=None):
        """One comparison, of the numeric `column` if that is given."""
        kind = "number" if column else self.either(*["number"] * 4, "text", "text", "time")
        if kind == "number":
            x, literal = column or self.number(depth), self.number_literal
        elif kind == "text":
            x, literal = self.text(depth), self.text_literal
        else:
            x, literal = self.time(), self.time_literal
        either = self.either
        op, no = either(*COMPARISONS), either("", "", "NOT ")
        members = [literal() for _ in range(either(1, 2, 5))] + ["NULL"] * self.chance(0.1)
        forms = [
            *[f"{x} {op} {literal()}"] * 4,
            f"{literal()} {op} {x}",
            f"{x} {no}BETWEEN {literal()} AND {literal()}",
            f"{x} {no}IN ({', '.join(members)})",
            f"{x} IS {no}NULL",
            f"{x} IS {no}DISTINCT FROM {literal()}",
            f"({x} {op} {literal()}) IS {no}{either('TRUE', 'FALSE')}",
            either("b", "NOT b", "b = false"),
        ]
        if kind == "number":
            forms.append(f"{x} {op} {self.number(0)}")
        elif kind == "text":
            forms.append(f"{x} {op} {self.text(0)}")
            forms += [f"{x} {no}{like} '{either(*PATTERNS)}'" for like in ("LIKE", "ILIKE")]
        test = f"({either(*forms)})"
        if dialect.may_compare_as_decimals(self.table, test):
            self.differences.add(Difference.FLOAT_BESIDE_DECIMAL)
        return test

    def condition(self, depth=2, column=None):
        if depth == 0 or self.chance(0.4):
            return self.test(1, column)
        # A scan merges the tests of one column into a set of values.
        if column is None and self.chance(0.25):
            column = self.either(*FLOATS, *INTEGERS)
        first = self.condition(depth - 1, column)
        if self.chance(0.2):
            return f"(NOT {first})"
        return f"({first} {self.either('AND', 'OR')} {self.condition(depth - 1, column)})"

    def summand(self):
        while dialect.has_extreme_integers(self.table, number := self.number()):
            pass
        return number

    def plain_aggregate(self):
        """One of the five simple ones."""
        either = self.either
        return either(
            "count(*)",
            f"sum({either(*INTEGERS)})",
            lambda: f"count({self.value()})",
            lambda: f"sum({self.summand()})",
            lambda: f"avg({self.summand()})",
            lambda: f"{either('min', 'max')}({self.number()})",
            lambda: f"{either('min', 'max')}({self.time()})",
        )

    def aggregate(self):
        either = self.either
        order = ", ".join(CELL)

        def double():
            return f"CAST({self.summand()} AS DOUBLE)"

        moments = [
            lambda: f"{either('stddev', 'var_pop', 'var_samp')}({double()})",
            lambda: f"{either(*PAIRED_MOMENTS)}({double()}, {double()})",
        ]
        return either(
            self.plain_aggregate,
            "sum(1)",
            f"{either('bit_and', 'bit_or', 'bit_xor')}(i)",
            lambda: f"{self.plain_aggregate()} FILTER (WHERE {self.test()})",
            lambda: f"count(DISTINCT {self.value()})",
            lambda: f"sum(DISTINCT {self.summand()})",
            lambda: f"{either('min', 'max')}({self.text()})",
            lambda: f"{either('bool_and', 'bool_or')}({self.test()})",
            lambda: f"median({double()})",
            lambda: f"{either('first_value', 'last_value')}({self.value()} ORDER BY {order})",
            *(moments if dialect.has_moments(self.table) else []),
        )

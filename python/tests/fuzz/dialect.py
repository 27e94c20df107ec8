"""All that the fuzzer steps around: where DuckDB's SQL differs, or no one answer is right."""

import enum
import operator
import re

import duckdb
import numpy as np
import pyarrow as pa

from .columns import LONG_INTEGERS


class Difference(enum.Enum):
    """A query with one of these is compared with flat rows only."""

    CAST_TO_INTEGER = "A cast to an integer cuts a fraction off, and DuckDB rounds it."
    FLOAT_BESIDE_DECIMAL = (
        "A float beside a decimal becomes a decimal, which fails for NaN, inf and huge values. "
        "DuckDB makes a float of both. A uint64 beside a signed integer is a decimal too."
    )


# Marks an operand that DuckDB is to compute with in 128 bits, to give the true result.
WIDE = "/* wide */"

SETTINGS = [
    # Dividing two integers gives an integer.
    "SET integer_division = true",
    # NULL sorts as the greatest value.
    "SET default_null_order = 'nulls_last_on_asc_first_on_desc'",
]
SPELLINGS = [
    # A literal with a decimal point is a float64, not a decimal.
    (r"(?<![\w.:])(\d+\.\d+)(?![\w.])", r"\1e0"),
    # The aggregates `first_value` and `last_value` are DuckDB's `first` and `last`.
    (r"\b(first|last)_value\(", r"\1("),
    (r"\bINT UNSIGNED\b", "UINTEGER"),
    (re.escape(WIDE), "::HUGEINT"),
]


def type_in_duckdb(ours):
    # DuckDB gives a literal the type of the narrow integer beside it, and ours is a BIGINT.
    if pa.types.is_integer(ours) and ours.bit_width < 64:
        return pa.int64()
    # Times of all units have the same functions, and compare exactly with any literal.
    if pa.types.is_timestamp(ours):
        return pa.timestamp("us")
    return ours


def has_extreme_integers(table, sql):
    """An overflow is then a right answer, and a sum as floats depends on the order of rows."""
    return table.wild and any(re.search(rf"\b{name}\b", sql) for name in LONG_INTEGERS)


def may_compare_as_decimals(table, test):
    """Whether one comparison may have `Difference.FLOAT_BESIDE_DECIMAL`."""
    has_uint64 = re.search(r"\b(u|(?<!-)9223372036854775808|18446744073709551615)\b", test)
    has_three_operands = re.search(r"\b(IN|BETWEEN)\b", test)
    return table.wild and bool("DECIMAL" in test or (has_uint64 and has_three_operands))


NARROW_OVERFLOW = re.compile(
    r"integer overflow in (?P<type>U?Int(8|16|32));"
    r".* (?P<left>\S+) (?P<sign>[-+*]) (?P<right>-?\d+)"
)
ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}


def is_fair_refusal(table, query, message):
    if Difference.FLOAT_BESIDE_DECIMAL in query.differences and "Decimal128" in message:
        return True
    if found := NARROW_OVERFLOW.search(message):
        limits = np.iinfo(found["type"].lower())
        result = ARITHMETIC[found["sign"]](int(found["left"]), int(found["right"]))
        return not limits.min <= result <= limits.max
    # `sum` and arithmetic may refuse a result beyond 64 bits, where DuckDB's `sum` has 128.
    return has_extreme_integers(table, query.sql) and "overflow" in message.lower()


def has_moments(table):
    """A variance or covariance with inf is NaN or inf by the order of rows; DuckDB refuses it."""
    return not table.wild


class DuckDB:
    """DuckDB, brought as near to our dialect as settings and spelling allow."""

    def __init__(self):
        config = {"autoinstall_known_extensions": False, "threads": 1, "memory_limit": "2GB"}
        self.connection = duckdb.connect(config=config)
        for setting in SETTINGS:
            self.connection.execute(setting)

    def load(self, name, rows):
        """Copies the rows, since pyarrow would evaluate the filters on a registered table."""
        schema = pa.schema([(field.name, type_in_duckdb(field.type)) for field in rows.schema])
        self.connection.register("arrow_rows", rows.cast(schema))
        self.connection.execute(f"CREATE OR REPLACE TABLE {name} AS SELECT * FROM arrow_rows")

    def answer(self, sql):
        for ours, theirs in SPELLINGS:
            sql = re.sub(ours, theirs, sql)
        return self.connection.sql(sql).to_arrow_table()

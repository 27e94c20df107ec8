"""A differential fuzzer for SQL. `python -m fuzz --help`, in `python/tests`, has its options.

Each table is random, and is flattened with NumPy alone. Each random query runs three ways:

- on a view of the table;
- in our engine on the flat rows, so that a difference lies in the scan or its rules;
- in DuckDB on the flat rows, so that a difference lies in the engine. `dialect.py` has the
  exceptions.
"""

"""What goes into a query and what comes out of it. `lance_nd.sql` itself is in `_sql.py`."""

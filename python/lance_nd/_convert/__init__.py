"""One NumPy or xarray object to one nd array or row, and back. It knows no table."""

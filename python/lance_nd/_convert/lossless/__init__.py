"""`casting="lossless"`: Python objects, to and from the native rules and their record."""

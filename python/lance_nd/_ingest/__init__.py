"""Keeping a table in step with a collection of files."""

"""`create`, `append` and the `Writer` that they return."""

"""The report of `compare` and `score`."""

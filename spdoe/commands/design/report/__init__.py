"""The report of `design`."""

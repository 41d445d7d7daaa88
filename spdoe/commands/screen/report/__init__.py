"""The report of `screen`."""

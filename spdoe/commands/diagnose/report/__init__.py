"""The report of `diagnose`."""

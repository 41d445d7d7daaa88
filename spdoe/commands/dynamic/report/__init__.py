"""The report of `dynamic`."""

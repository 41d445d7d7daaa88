"""The report of `stress`."""

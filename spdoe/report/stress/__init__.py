"""The report of `spdoe stress`."""

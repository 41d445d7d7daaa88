"""The command `stress`."""

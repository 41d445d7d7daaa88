"""The command `analyze`."""

"""The command `screen`."""

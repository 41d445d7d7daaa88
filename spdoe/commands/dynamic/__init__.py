"""The command `dynamic`."""

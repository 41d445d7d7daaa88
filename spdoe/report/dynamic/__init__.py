"""The report on a series of states."""

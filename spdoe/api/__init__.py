"""Run a study from Python. The command line calls the same functions."""

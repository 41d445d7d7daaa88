"""The report on an experiment that has been run."""

"""The report of a study of several tables."""

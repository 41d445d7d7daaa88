"""The report of a study on several tables."""

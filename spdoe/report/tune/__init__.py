"""The findings and the report of a tuning study."""

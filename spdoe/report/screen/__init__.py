"""The findings and the report of a screening study."""

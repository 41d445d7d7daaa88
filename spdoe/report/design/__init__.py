"""The run sheet, and the report on a plan before anything is run."""

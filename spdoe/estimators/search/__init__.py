"""Search a few parameters, starting from a central-composite plan."""

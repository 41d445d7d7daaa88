"""``spdoe screen``: which data conditions hurt which classifier."""

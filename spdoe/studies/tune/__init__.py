"""``spdoe tune``: the best values of a classifier's parameters."""

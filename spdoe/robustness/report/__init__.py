"""The parts that the reports of `stress` and `screen` share."""

"""What `stress` and `screen` share: faults, breaking points, remedies, requirements, segments."""

"""What `compare` and `score` share: the assessment of predictions, and its result."""

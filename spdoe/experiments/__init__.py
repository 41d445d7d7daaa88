"""What `design` and `analyze` share: the plan file and the stored experiment."""

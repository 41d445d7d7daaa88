"""Load the code and models that a user supplies, and tell one version of them from another."""

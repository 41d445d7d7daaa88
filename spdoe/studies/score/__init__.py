"""Judge memberships that other software made."""

"""A module or folder per command: its study file, its work and its result."""

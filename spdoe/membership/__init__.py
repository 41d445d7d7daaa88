"""Measures and scalings of class memberships: arrays in, arrays out."""

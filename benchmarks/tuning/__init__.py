"""Tuning by central-composite design, beside other searches."""

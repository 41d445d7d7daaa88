"""Ordinary experiments: `design` makes their run sheets, and `analyze` reads them back."""

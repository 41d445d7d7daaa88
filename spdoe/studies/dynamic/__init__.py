"""`dynamic`: classify a series of states."""

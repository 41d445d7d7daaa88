"""The one parallel runner, and the store that keeps what it finishes."""

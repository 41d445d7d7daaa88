"""Files from users, read so that every complaint can give file, line and remedy."""

"""One study on each of several tables, and the results across them."""

"""One study on several tables, which are taken as a random sample of tables."""

"""`plan`, `inspect` and `dtypes`."""

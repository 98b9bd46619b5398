"""The commands that the app adds to `tensorwell`, through the entry points in pyproject.toml."""

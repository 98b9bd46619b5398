"""The HTTP client of a Tensorwell server."""

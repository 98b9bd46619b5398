"""Requests: building one, reading one from a file, and what turns one into bytes."""

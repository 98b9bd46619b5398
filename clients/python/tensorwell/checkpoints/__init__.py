"""Whole checkpoints: a twin of one, writing one in shards, and comparing two."""

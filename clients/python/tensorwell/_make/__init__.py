"""`make`: writing a request as a file or as shards, or a folder's specs as weights."""

"""`check`: comparing a checkpoint with another, with a NumPy file or with a request."""

"""Signatures: which tensors are acceptable, a request for some that are, and a check of others."""

"""`signature` and `sample`: reading a model's signature, and asking for tensors that fit it."""

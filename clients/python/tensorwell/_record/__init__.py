"""`record`: turning PyTorch code into a request."""

"""`twin` and `like`: random checkpoints with a real one's layout, filled so that the model runs."""

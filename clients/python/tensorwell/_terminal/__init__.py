"""The arguments and the output that commands share."""

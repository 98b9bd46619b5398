"""The server, the engine behind it and the command line."""

"""The rules for HTTP that the client and the readers of URLs share."""

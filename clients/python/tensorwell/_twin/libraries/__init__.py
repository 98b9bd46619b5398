"""The libraries that define models. They are optional, and are imported only when asked."""

"""When a request leaves, and whether it is tried again."""

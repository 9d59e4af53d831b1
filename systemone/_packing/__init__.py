"""`pack=`: several rows in one request."""

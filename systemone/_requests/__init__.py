"""A call and its requests: how each is written, sent, tried again and recorded."""

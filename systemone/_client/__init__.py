"""The two clients: signatures and docstrings."""

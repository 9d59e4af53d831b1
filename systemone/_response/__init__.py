"""What a call returns, and how that is stored and served."""

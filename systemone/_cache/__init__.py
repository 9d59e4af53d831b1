"""The cache, and the joining of equal requests."""

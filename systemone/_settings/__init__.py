"""A client's settings: its options, its credentials, and whom its calls are for."""

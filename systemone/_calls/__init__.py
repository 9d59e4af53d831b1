"""One request: its settings, cache, gates, credentials, attempts and trace."""

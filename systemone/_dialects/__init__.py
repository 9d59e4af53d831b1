"""How each vendor differs from the standard: a file for each, with all of its quirks."""

"""Bytes in, bytes out. It knows nothing of questions, settings or retries."""

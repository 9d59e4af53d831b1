"""Askers that wrap another: a file for each way of asking more than once."""

"""Budgets, and what a request reserves from them."""

"""Waiting and working together, on threads or on asyncio."""

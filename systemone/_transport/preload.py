"""Loads, when a client is made, what the HTTP libraries would load during its first call.

An import needs a free file descriptor. In a burst that has used them all, one that fails loses a call.
"""

import contextlib
import importlib

_FOR_ANY = ("certifi", "encodings.idna")
BLOCKING = (*_FOR_ANY, "httpcore")
ASYNC = (*BLOCKING, "concurrent.futures.thread", "anyio._backends._asyncio")
AIOHTTP = (*_FOR_ANY, "concurrent.futures.thread")


def preload(modules: tuple[str, ...]) -> None:
    for module in modules:
        with contextlib.suppress(ImportError):  # some are private, and a later release may rename them
            importlib.import_module(module)

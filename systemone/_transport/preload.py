"""Loads, when a client is made, what the HTTP libraries would load during its first call.

An import needs a free file descriptor. In a burst that has used them all, one that fails loses a call.
"""

import contextlib
import functools
import importlib
import sys

from systemone._runtime.base import in_thread
from systemone._transport.network import tls_context

_FOR_ANY = ("certifi", "encodings.idna")
BLOCKING = (*_FOR_ANY, "httpcore")
ASYNC = (*BLOCKING, "concurrent.futures.thread", "anyio._backends._asyncio")
AIOHTTP = (*_FOR_ANY, "concurrent.futures.thread")


def preload(modules: tuple[str, ...], url: str) -> None:
    """Import the modules, and meanwhile read the trusted roots, which takes as long and does not need the GIL."""
    missing = [module for module in modules if module not in sys.modules]
    if not missing:
        return
    reading_roots = None
    with contextlib.suppress(RuntimeError):  # the system may have no more threads
        reading_roots = in_thread(functools.partial(tls_context, url))
    for module in missing:
        with contextlib.suppress(ImportError):  # some are private, and a later release may rename them
            importlib.import_module(module)
    if reading_roots is not None:
        reading_roots.result()  # so that a fork never finds it half done. If it failed, the first call says why.

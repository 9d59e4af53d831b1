"""Keys, and tokens that are renewed."""

import inspect
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from systemone._calls.asker import Context
from systemone._clock import monotonic
from systemone._runtime.per_process import PerProcess
from systemone.errors import AuthenticationError, ConfigError


def _checked(key: object, source: str) -> str:
    if not isinstance(key, str):
        if inspect.iscoroutine(key):
            key.close()
            raise ConfigError("An async api_key function needs AsyncClient.")
        raise ConfigError(f"{source} must be a string, not {type(key).__name__}.")
    key = key.strip()
    if not key:
        raise ConfigError(f"{source} is blank. Set a key, or leave it out for a server that needs none.")
    if not (key.isascii() and key.isprintable()):
        raise ConfigError(f"{source} has a line break or a character that is not ASCII. Copy it again.")
    return key


class Key:
    """A fixed key, or none. One from the environment is pickled as the name of its variable."""

    renewable = False

    def __init__(self, value: object, variable: str | None = None) -> None:
        self._value = None if value is None else _checked(value, variable or "api_key")
        self._variable = variable

    async def get(self, context: Context, rejected: object) -> tuple[str | None, object]:
        if self._value is None and self._variable is not None:
            if self._variable not in os.environ:
                raise ConfigError(f"This client takes its key from {self._variable}. Set that in this process too.")
            self._value = _checked(os.environ[self._variable], self._variable)
        return self._value, None

    def __reduce__(self) -> tuple[Any, ...]:
        value = None if self._variable else self._value
        return Key, (value, self._variable)


@dataclass(eq=False, repr=False)
class _Latest:
    """The newest fetch of a token, which all calls share."""

    lock: threading.Lock = field(default_factory=threading.Lock)
    fetch: Future[Any] | None = None
    give_up_at: float = 0.0

    def usable(self) -> Future[Any] | None:
        """Return the fetch if it gave a token, or if it is under way and still has time."""
        if self.fetch is None or self.fetch.cancelled():
            return None
        if self.fetch.done():
            is_usable = _is_token(self.fetch.result())
        else:
            is_usable = monotonic() < self.give_up_at
        return self.fetch if is_usable else None


def _is_token(result: object) -> bool:
    if not isinstance(result, str):
        return False
    token = result.strip()
    return bool(token) and token.isascii() and token.isprintable()


class Token:
    """A token from the caller's function. It is kept until it is rejected; calls that need a new one share a fetch."""

    renewable = True

    def __init__(self, function: Callable[[], Any]) -> None:
        self._function = function
        self._latest = PerProcess(_Latest)

    async def get(self, context: Context, rejected: object) -> tuple[str | None, object]:
        """Return a token and its receipt. Pass the receipt as `rejected` to get a newer one."""
        fetch = self._current(context, rejected)
        while not fetch.done() or fetch.cancelled():
            await context.runtime.wait(fetch, context.deadline.remaining())
            if not fetch.done() and context.deadline.left() <= 0:
                raise TimeoutError
            if fetch.cancelled():  # with the event loop that started it
                fetch = self._current(context, rejected)
        result = fetch.result()
        if isinstance(result, BaseException):
            raise AuthenticationError(f"The api_key function raised {type(result).__name__}. Fix it.") from result
        return _checked(result, "The api_key function's result"), fetch

    def _current(self, context: Context, rejected: object) -> Future[Any]:
        latest = self._latest.get()
        with latest.lock:
            fetch = latest.usable()
            if fetch is None or fetch is rejected:
                fetch = context.runtime.start(self._function)
                latest.fetch = fetch
                # So that a fetch that hangs does not hold up later calls.
                latest.give_up_at = monotonic() + context.deadline.left()
            return fetch


Credentials: TypeAlias = Key | Token


def credentials_from(api_key: object) -> Credentials:
    return Token(api_key) if callable(api_key) else Key(api_key)

"""The answer cache, as its user sets it up."""

import datetime as dt
import hashlib
import logging
import os
import time
from pathlib import Path

from systemone._not_given import NOT_GIVEN, NotGiven
from systemone._runtime.base import finish
from systemone._runtime.threads import THREADS
from systemone._settings.caller import bare_key, checked_tenant, hashed
from systemone._stores.base import Store, StoreError, Wait
from systemone._stores.opening import checked_location, new_store, shared_store, stand_in_stores
from systemone.errors import ConfigError

LONGEST_WAIT = 30.0  # seconds, for a store


def cache_key(scope: str, url: str, body: bytes) -> bytes:
    """Identify a request. Its body has the model, and the questions and their options in order."""
    digest = hashlib.sha256()
    if scope:
        digest.update(hashed(scope).encode() + b"\n")
    digest.update(url.encode() + b"\n")
    digest.update(body)
    return digest.digest()


class Cache:
    """Keeps valid replies, so that a rerun pays only for what is missing.

    Args:
        path: A file, which is created for its owner alone if it does not exist; or a `redis://` URL (extra `redis`).
        max_age: Replies older than this, in seconds or as a `timedelta`, are asked again, and are removed in time. Use
            it with an alias such as `jev-latest`, whose model can change.
        namespace: Clients share entries exactly when this, and any tenant's name, is the same. By default they share
            them when their headers, and their tenant or key, are the same.

    Raises:
        ConfigError: The path cannot be opened, or is some other kind of file.

    Example:
        so.Client("typesafe", cache=so.Cache("answers.sqlite", max_age=datetime.timedelta(days=7)))
    """

    _has_warned = False  # that the store cannot be written to
    _was_last_a_hit = True  # whether the latest lookup found anything

    def __init__(
        self, path: str | os.PathLike[str], max_age: float | dt.timedelta | None = None, namespace: str | None = None
    ) -> None:
        if isinstance(max_age, dt.timedelta):
            seconds: float | None = max_age.total_seconds()
        else:
            seconds = max_age
        is_duration = isinstance(seconds, int | float) and seconds >= 0
        if seconds is not None and not is_duration:
            raise ConfigError("max_age must be seconds from 0, or a timedelta.")
        if not isinstance(namespace, str | None):
            raise ConfigError("namespace must be a string.")
        self.__setstate__((checked_location(path), seconds, namespace))
        try:
            finish(self._store.open(Wait(THREADS, LONGEST_WAIT)))
        except StoreError as error:
            raise self._unusable(error) from None

    def clear(self, *, tenant: str | NotGiven = NOT_GIVEN) -> None:
        """Remove every reply, or one tenant's. Budgets in the same store are left as they are.

        Args:
            tenant: The name that was given to `with_options`; for a tenant that has none, its key, even
                if that was given in a header.

        Raises:
            ConfigError: The store cannot be used.

        Example:
            so.Cache("answers.sqlite").clear(tenant="acme")
        """
        owners = None
        if tenant is not NOT_GIVEN:
            name = checked_tenant(tenant)
            # Entries from 0.3.0 know a key that came in a header by the header's whole value.
            owners = {hashed(form) for form in (name, bare_key(name), f"Bearer {name}")}
        try:
            finish(self._store.clear(owners, Wait(THREADS, LONGEST_WAIT)))
        except StoreError as error:
            raise self._unusable(error) from None

    def close(self) -> None:
        """Let go of the file. Further use opens it again."""
        self._own_store.close()

    @property
    def _store(self) -> Store:
        if stand_in_stores:
            return stand_in_stores[-1](self._location)
        return self._own_store

    def _newer_than(self) -> float:
        """Return the time after which a reply must have been stored, to be used now."""
        if self.max_age is None:
            return 0.0
        return time.time() - self.max_age

    def _unusable(self, error: StoreError) -> ConfigError:
        advice = "It is left as it is; fix that, or name another."
        return ConfigError(f"Cannot use {self._store.name} as an answer cache: {error}. {advice}")

    def _note_write(self, fault: ConfigError | None) -> None:
        """Log a fault, once until the store works again."""
        if fault is not None and not self._has_warned:
            logging.getLogger("systemone").warning("%s Until then, answers are not kept.", fault)
        self._has_warned = fault is not None

    def __getstate__(self) -> tuple[str | Path, float | None, str | None]:
        return self._location, self.max_age, self.namespace

    def __setstate__(self, state: tuple[str | Path, float | None, str | None]) -> None:
        self._location, self.max_age, self.namespace = state
        self.path = self._location if isinstance(self._location, Path) else None
        if self.path is None:
            self._own_store = shared_store(self._location)
        else:
            self._own_store = new_store(self.path)

    def __repr__(self) -> str:
        return f"Cache({self._own_store.name!r}, max_age={self.max_age})"

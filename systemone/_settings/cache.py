"""The answer cache, as its user sets it up."""

import hashlib
import os
from pathlib import Path

from systemone._calls.caller import bare_key, checked_tenant, hashed
from systemone._datetime import dt
from systemone._not_given import NOT_GIVEN, NotGiven
from systemone._patches import active_patch
from systemone._runtime.base import finish
from systemone._runtime.threads import THREADS
from systemone._settings.cache_location import LONGEST_WAIT, CacheLocation, unusable
from systemone._stores.base import StoreError, Wait
from systemone._stores.opening import checked_location
from systemone.errors import ConfigError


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
        store = self._location.store(active_patch())
        try:
            finish(store.open(Wait(THREADS, LONGEST_WAIT)))
        except StoreError as error:
            raise unusable(store, error) from None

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
        store = self._location.store(active_patch())
        try:
            finish(store.clear(owners, Wait(THREADS, LONGEST_WAIT)))
        except StoreError as error:
            raise unusable(store, error) from None

    def close(self) -> None:
        """Let go of the file. Further use opens it again."""
        self._location.close()

    def __getstate__(self) -> tuple[str | Path, float | None, str | None]:
        return self._location.location, self.max_age, self.namespace

    def __setstate__(self, state: tuple[str | Path, float | None, str | None]) -> None:
        location, self.max_age, self.namespace = state
        self.path = location if isinstance(location, Path) else None
        self._location = CacheLocation(location)

    def __repr__(self) -> str:
        return f"Cache({self._location.store(None).name!r}, max_age={self.max_age})"

"""Optional dependencies, imported on use."""

import contextlib
from collections.abc import Iterator

from systemone.errors import ConfigError


@contextlib.contextmanager
def needs_extra(extra: str) -> Iterator[None]:
    """Say which extra is missing if an import in the block fails."""
    try:
        yield
    except ImportError as error:
        raise ConfigError(
            f"This needs the '{extra}' extra of systemone-sdk ({error}). In a clone: pip install '.[{extra}]'"
        ) from error

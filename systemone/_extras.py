"""Optional dependencies, imported on use."""

import importlib
from types import ModuleType

from systemone.errors import ConfigError


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that needs an extra, or say which extra is missing."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ConfigError(
            f"This needs the '{extra}' extra of systemone-sdk ({error}). In a clone: pip install '.[{extra}]'"
        ) from error

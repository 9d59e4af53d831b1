"""The classes of `datetime`, which stay the real ones while freezegun has put its subclasses in their place.

Types are compared and looked up in tables here, so a stand-in would not match a user's `date`. freezegun replaces the
classes wherever they are a module's attributes, so they are kept in a namespace.
"""

import datetime
import types
from typing import TYPE_CHECKING

__all__ = ["dt"]


def _real(kind: type, name: str) -> type:
    return next(base for base in kind.__mro__ if base.__name__ == name)


if TYPE_CHECKING:
    import datetime as dt
else:
    dt = types.SimpleNamespace(
        date=_real(datetime.date, "date"),
        datetime=_real(datetime.datetime, "datetime"),
        time=datetime.time,
        timedelta=datetime.timedelta,
        timezone=datetime.timezone,
        UTC=datetime.UTC,
    )

"""Read-only building blocks that, unlike `MappingProxyType`, pickle."""

from typing import Any, NoReturn, TypeVar

K = TypeVar("K")
V = TypeVar("V")


def _refuse(self: object, *args: Any, **kwargs: Any) -> NoReturn:
    raise TypeError("This mapping is read-only; copy it with dict().")


class FrozenDict(dict[K, V]):
    """A dict that cannot be changed."""

    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


class Frozen:
    """Refuses assignment. Subclasses fill `vars(self)` when they are built."""

    def _refuse_change(self, name: str, value: object = None) -> None:
        raise AttributeError(f"{type(self).__name__} is immutable, so {name!r} cannot be changed.")

    # Assigned, not defined: type checkers take a `__setattr__` method to allow any attribute.
    vars().update(__setattr__=_refuse_change, __delattr__=_refuse_change)

"""Read-only building blocks that, unlike `MappingProxyType`, pickle."""

from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

K = TypeVar("K")
V = TypeVar("V")


def _refuse(self: object, *args: Any, **kwargs: Any) -> NoReturn:
    raise TypeError("This is read-only. Change a copy, from .copy().")


class FrozenDict(dict[K, V]):
    """A dict that cannot be changed."""

    __slots__ = ()
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (dict(self),)


class FrozenList(list[V]):
    """A list that cannot be changed."""

    __slots__ = ()
    __setitem__ = __delitem__ = __iadd__ = __imul__ = _refuse
    append = clear = extend = insert = pop = remove = reverse = sort = _refuse

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (list(self),)


def freeze(data: Any) -> Any:
    """Return a copy of JSON data that cannot be changed at any depth."""
    if isinstance(data, dict):
        return FrozenDict({key: freeze(value) for key, value in data.items()})
    if isinstance(data, list):
        return FrozenList(map(freeze, data))
    return data


def thaw(data: Any) -> Any:
    """Return a copy of JSON data in plain dicts and lists, which shares nothing with the original."""
    if isinstance(data, dict):
        return {key: thaw(value) for key, value in data.items()}
    if isinstance(data, list):
        return [thaw(item) for item in data]
    return data


class Frozen:
    """Refuses assignment. A subclass sets its attributes with `_keep`, while it is being built."""

    def _keep(self, /, **attributes: object) -> None:
        self.__dict__.update(attributes)

    if not TYPE_CHECKING:  # a type checker takes `__setattr__` to allow any attribute

        def __setattr__(self, name: str, value: object) -> None:
            raise AttributeError(f"{type(self).__name__} is immutable, so {name!r} cannot be changed.")

        def __delattr__(self, name: str) -> None:
            raise AttributeError(f"{type(self).__name__} is immutable, so {name!r} cannot be deleted.")

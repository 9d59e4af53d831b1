"""Packing, as its user sets it up."""

from dataclasses import KW_ONLY, dataclass

from systemone.errors import ConfigError


@dataclass(frozen=True)
class Pack:
    """How a run puts several rows in one request. `pack=32` is short for `pack=so.Pack(32)`.

    Attributes:
        size: The most rows in a request. It has fewer if the model's limits need that.
        check: How many rows are also asked alone before any packed answer is used. With 0, nothing is ever checked.

    Example:
        client.annotate(tickets, Ticket, state="body", pack=so.Pack(32, check=500))
    """

    size: int
    _: KW_ONLY
    check: int = 200

    def __post_init__(self) -> None:
        if type(self.size) is not int or self.size < 1:
            raise ConfigError("pack must be the number of rows in a request, such as 32, or an so.Pack.")
        if type(self.check) is not int or self.check < 0:
            raise ConfigError("A pack's check must be a number of rows, from 0.")

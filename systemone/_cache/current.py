"""Keeps an earlier model's cached replies out of a measurement."""


class CurrentModels:
    """The models that have answered since this was made.

    A name such as `jev-latest` may stand for another model than when a reply was cached. So an evaluation, and the
    check of packing, use a cached reply only if the model that gave it has answered again.
    """

    def __init__(self) -> None:
        self._answerers: dict[tuple[str, str], set[str]] = {}

    def behind(self, url: str, model: str) -> set[str]:
        """Return the models that have answered for this address and name. Whoever buys a reply adds to the set."""
        return self._answerers.setdefault((url, model), set())

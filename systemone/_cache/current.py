"""Keeps an earlier model's cached replies out of a measurement."""

from systemone._settings.settings import Settings


class CurrentModels:
    """Records which models answer during an evaluation, so that an earlier model's cached replies are not used.

    A name such as `jev-latest` may stand for another model than when a reply was cached. So an evaluation, and the
    check of packing, use a cached reply only if the model that gave it has answered again.
    """

    def __init__(self) -> None:
        self._answerers: dict[tuple[Settings, str], set[str]] = {}

    def behind(self, settings: Settings, model: str) -> set[str]:
        """Return the models that have answered one client for this name. Each new reply adds to the set.

        Two clients may share an address and a name, and still be routed apart by a header or a key.
        """
        return self._answerers.setdefault((settings, model), set())

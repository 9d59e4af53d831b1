"""How much a model takes in one request."""

from dataclasses import dataclass

from systemone.errors import ConfigError


@dataclass(frozen=True)
class Limits:
    """How much a model takes in one request. What is `None` is left to the server to decide.

    Attributes:
        questions: The most questions. A larger set is split, and its answers are merged.
        options: The most options of a choice. `Pick` asks in groups of this size.
        context: The token count at which the server cuts its input without saying so. A reply that reports exactly
            this many input tokens counts as truncated.

    Example:
        so.Client("llamacpp", base_url="http://127.0.0.1:8080", limits=so.Limits(options=52))
    """

    questions: int | None = None
    options: int | None = None
    context: int | None = None

    def __post_init__(self) -> None:
        for name, least in (("questions", 1), ("options", 2), ("context", 1)):
            limit = getattr(self, name)
            if limit is not None and (type(limit) is not int or limit < least):
                raise ConfigError(f"The limit on {name} must be a whole number from {least}, or None.")

    def over(self, defaults: "Limits") -> "Limits":
        """Return these limits, with `defaults` where they have none."""
        return Limits(
            self.questions or defaults.questions, self.options or defaults.options, self.context or defaults.context
        )


NO_LIMITS = Limits()

"""The progress bar, for a terminal or a notebook."""

from typing import Any

from systemone._extras import needs_extra
from systemone._runs.outcome import Outcome


class Progress:
    """A run's progress bar, with its counts of failures, cache hits and tokens."""

    def __init__(self, total: int | None) -> None:
        self._counts = {"failed": 0, "cached": 0, "tokens": 0}
        with needs_extra("frames"):
            from tqdm.auto import tqdm
        self._bar = tqdm(total=total, unit="row", miniters=1)

    def add(self, outcome: Outcome[Any]) -> None:
        replies = outcome.replies
        if outcome.error is not None:
            self._counts["failed"] += 1
        elif all(reply.cached for reply in replies):
            self._counts["cached"] += 1
        for reply in replies:
            self._counts["tokens"] += (reply.usage.input_tokens or 0) + (reply.usage.output_tokens or 0)
        self._advance()

    def add_repeat(self) -> None:
        """Count a row that takes an equal row's answers."""
        self._counts["repeats"] = self._counts.get("repeats", 0) + 1
        self._advance()

    def _advance(self) -> None:
        self._bar.set_postfix_str(", ".join(f"{name}={count:,}" for name, count in self._counts.items()), refresh=False)
        self._bar.update()

    def close(self) -> None:
        self._bar.close()

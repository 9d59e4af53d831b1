"""Rank passages for a query, 30 to a request: SYSTEMONE_PROVIDER=... python examples/rank_passages.py"""

from collections.abc import Sequence

import systemone as so

BATCH = 30
LEVELS = ["unrelated", "on the topic, but no answer", "answers it in part", "answers it fully"]


def rank(client: so.Client, query: str, passages: Sequence[str]) -> list[tuple[str, float]]:
    """Return the passages with their scores, the best first. Ties keep their order, which is often a search's own."""
    batches = [
        {f"p{number}": passage for number, passage in enumerate(passages[start : start + BATCH])}
        for start in range(0, len(passages), BATCH)
    ]
    outcomes = client.map(
        batches,
        lambda batch: {name: so.Score(f"How well does passage {name} answer the query?", LEVELS) for name in batch},
        state=lambda batch: {"query": query, "passages": batch},
    )
    scored = [
        (passage, outcome.response.answer(name, so.ScoreAnswer).value)
        for outcome in outcomes
        for name, passage in outcome.state.items()
    ]
    return sorted(scored, key=lambda pair: -pair[1])


if __name__ == "__main__":
    found = ["Our office is closed on Sundays.", "Refunds take five working days.", "We accept all major cards."]
    with so.Client() as client:
        for passage, score in rank(client, "How long does a refund take?", found):
            print(f"{score:.2f}  {passage}")

"""Rank passages for a query: SYSTEMONE_PROVIDER=... python examples/rank_passages.py"""

from collections.abc import Sequence

import systemone as so

LEVELS = ["unrelated", "on the topic, but no answer", "answers it in part", "answers it fully"]


class Passage(so.Questions):
    relevance = so.Score("How well does the passage answer the query?", LEVELS)


def rank(client: so.Client, query: str, passages: Sequence[str]) -> list[tuple[str, float]]:
    """Return the passages with their scores, the best first. Ties keep their order, which is often a search's own."""
    # Each passage has a request of its own, so that none can sway the score of another.
    outcomes = client.map(passages, Passage, state=lambda passage: {"query": query, "passage": passage})
    scored = [(outcome.state, outcome.value.relevance.value) for outcome in outcomes]
    return sorted(scored, key=lambda pair: -pair[1])


if __name__ == "__main__":
    found = ["Our office is closed on Sundays.", "Refunds take five working days.", "We accept all major cards."]
    with so.Client() as client:
        for passage, score in rank(client, "How long does a refund take?", found):
            print(f"{score:.2f}  {passage}")

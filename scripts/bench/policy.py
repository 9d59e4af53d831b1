"""The tests' seeded games, on a virtual clock, summed over seeds."""

import logging
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parents[2] / "tests"))

import games

SEEDS = range(10)
PLAYERS = (games.Ours, games.Plain)
NAMES = list(games.games(0))


def beside_plain(base, name):
    """The percentage answered and the refusals for each answer, by us and by the plain client; and the games held."""
    logging.getLogger("systemone").setLevel(logging.ERROR)
    ours, plain = ([games.play(games.games(seed)[name], seed, player) for seed in SEEDS] for player in PLAYERS)
    figures = []
    for scores in (ours, plain):
        answered = sum(score.answered for score in scores)
        figures += [100 * answered / sum(score.total for score in scores), sum(s.refused for s in scores) / answered]
    return [*figures, sum(not games.shortfalls(*pair) for pair in zip(ours, plain, strict=True))]

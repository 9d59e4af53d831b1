"""The scheduler never does worse than a plain client. Set GAME_SEEDS to play more than the usual two."""

import os

import pytest
from games import Ours, Plain, games, play, shortfalls


@pytest.mark.soak
@pytest.mark.parametrize("seed", range(int(os.environ.get("GAME_SEEDS", 2))))
@pytest.mark.parametrize("name", games(0))
def test_a_game_is_held(name, seed):
    ours, plain = play(seed, name, Ours), play(seed, name, Plain)
    assert shortfalls(ours, plain) == [], (ours, plain)


def test_the_plain_client_does_fall_short():
    score = play(0, "a rate limit, all at once", Plain)
    assert shortfalls(score, score) == ["answers fewer than it could"]

"""The scheduler beside a plain client. Set GAME_SEEDS to play more than the usual two seeds of each game."""

import functools
import os

import pytest
from drawn_games import drawn_game
from games import NeverGivingUp, Ours, Plain, games, play, shortfalls

SEEDS = range(int(os.environ.get("GAME_SEEDS", 2)))
DRAWN_FOR_A_SEED = 40


@pytest.mark.soak
@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("name", games(0))
def test_a_game_is_held(name, seed):
    ours, plain = (play(games(seed)[name], seed, player) for player in (Ours, Plain))
    assert shortfalls(ours, plain) == [], (ours, plain)


@pytest.mark.soak
@pytest.mark.parametrize("seed", SEEDS)
def test_on_drawn_games_no_row_is_lost_and_few_games_are_far_behind(seed):
    """No policy beats a plain client on every server, so a single game may be behind."""
    lost_by_us = lost_by_plain = refused_us = refused_plain = 0
    far_behind = []
    for game_seed in range(seed * DRAWN_FOR_A_SEED, (seed + 1) * DRAWN_FOR_A_SEED):
        ours, plain = (play(drawn_game, game_seed, player) for player in (Ours, Plain))
        assert ours.answered >= ours.least, game_seed
        if ours.answered < plain.answered - ours.total / 10 - 2:
            far_behind.append(game_seed)
        refused_us, refused_plain = refused_us + ours.refused, refused_plain + plain.refused
        lost_by_us += 1 - ours.answered / ours.total
        lost_by_plain += 1 - plain.answered / plain.total
    assert len(far_behind) <= DRAWN_FOR_A_SEED / 20
    assert lost_by_us < 0.85 * lost_by_plain
    assert refused_us < refused_plain


@pytest.mark.soak
@pytest.mark.parametrize("seed", SEEDS)
def test_where_nothing_stalls_giving_up_costs_next_to_nothing(seed):
    """One request more changes the luck of all that follow, so the games are summed."""
    draw = functools.partial(drawn_game, may_stall=False)
    seeds = range(seed * DRAWN_FOR_A_SEED, (seed + 1) * DRAWN_FOR_A_SEED)
    ours, waiting = ([play(draw, seed, player) for seed in seeds] for player in (Ours, NeverGivingUp))
    assert sum(score.answered for score in ours) >= 0.99 * sum(score.answered for score in waiting)
    assert sum(score.sent for score in ours) <= 1.05 * sum(score.sent for score in waiting)


def test_the_plain_client_does_fall_short():
    score = play(games(0)["a rate limit, all at once"], 0, Plain)
    assert shortfalls(score, score) == ["answers fewer than it could"]

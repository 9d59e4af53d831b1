import math
import random

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import systemone as so

GRID = [(index + 0.5) / 2000 for index in range(2000)]

# Each population: the confidences that occur, equally often, and the chance that an answer at each is right.
POPULATIONS = {
    "calibrated": (GRID, lambda confidence: 0.6 + 0.4 * confidence),
    "just short everywhere": (GRID, lambda confidence: 0.899),
    "confidently wrong at the top": (GRID, lambda confidence: 0.8 if confidence > 0.9 else min(1, 0.5 + confidence)),
    "heavy ties": (
        [0.6, 0.8, 0.9, 1.0, 1.0],
        lambda confidence: {0.6: 0.5, 0.8: 0.7, 0.9: 0.92, 1.0: 0.97}[confidence],
    ),
}


def true_precision(population, threshold):
    confidences, chance = POPULATIONS[population]
    accepted = [chance(confidence) for confidence in confidences if confidence >= threshold]
    return sum(accepted) / len(accepted)


def samples(population, rows, count=300):
    confidences, chance = POPULATIONS[population]
    rng = random.Random(f"{population} {rows}")
    for _ in range(count):
        drawn = rng.choices(confidences, k=rows)
        yield drawn, [rng.random() < chance(confidence) for confidence in drawn]


@pytest.mark.parametrize("rows", [40, 600])
@pytest.mark.parametrize("population", POPULATIONS)
def test_the_guarantee_holds(population, rows):
    fits = [so.fit_threshold(*sample, precision=0.9) for sample in samples(population, rows)]
    found = [fit for fit in fits if fit.threshold is not None]
    assert all(fit.lower_bound >= 0.9 for fit in found)
    assert sum(true_precision(population, fit.threshold) < fit.lower_bound for fit in found) <= 0.05 * len(fits)
    if rows == 600 and population in ("calibrated", "heavy ties"):
        assert len(found) > len(fits) / 3  # refusing every time would keep the guarantee too


def test_the_simulation_catches_a_search_without_the_allowance():
    def naive(confidences, correct):
        ranked = sorted(zip(confidences, correct, strict=True), reverse=True)
        right, lowest = 0, None
        for count, (confidence, is_right) in enumerate(ranked, 1):
            right += is_right
            lowest = confidence if right / count >= 0.9 else lowest
        return lowest

    thresholds = [naive(*sample) for sample in samples("calibrated", 1000)]
    assert sum(true_precision("calibrated", found) < 0.9 for found in thresholds if found) > 0.3 * len(thresholds)


def test_it_picks_the_lowest_threshold_that_holds():
    fit = so.fit_threshold([0.99] * 300 + [0.8] * 300 + [0.5] * 400, [True] * 600 + [True, False] * 200)
    assert (fit.threshold, fit.coverage, fit.reason) == (0.8, 0.6, None)


def test_the_bound_is_exact():
    assert so.fit_threshold([1] * 59, [True] * 59).lower_bound == pytest.approx(0.05 ** (1 / 59))
    # Ten rows make three candidates, which share the risk.
    bound = so.fit_threshold([1] * 10, [True] * 8 + [False] * 2, precision=0.4).lower_bound
    assert sum(math.comb(10, k) * bound**k * (1 - bound) ** (10 - k) for k in (8, 9, 10)) == pytest.approx(0.05 / 3)


def test_a_small_sure_top_of_a_large_sample_is_found():
    fit = so.fit_threshold(range(20_000), [index >= 19_700 or index % 2 for index in range(20_000)])
    assert fit.threshold >= 19_700


@pytest.mark.parametrize("rows", [0, 1, 58])
def test_too_few_rows_give_a_reason(rows):
    fit = so.fit_threshold([1] * rows, [True] * rows)
    assert (fit.threshold, fit.coverage, fit.lower_bound) == (None, 0, None)
    assert "needs 59" in fit.reason


@pytest.mark.parametrize("correct", [[False] * 200, [True, False] * 100])
def test_too_many_mistakes_give_a_reason(correct):
    fit = so.fit_threshold(range(200), correct)
    assert fit.threshold is None
    assert "at best" in fit.reason


@pytest.mark.parametrize("column", [pd.Series, pd.array, pl.Series, lambda cells: pa.chunked_array([cells])])
def test_frame_columns_work_and_their_nulls_are_refused(column):
    assert so.fit_threshold(column([0.5] * 99), column([True] * 99)).threshold == 0.5
    with pytest.raises(ValueError, match=r"confidences\[1\]"):
        so.fit_threshold(column([0.5, None]), column([True, True]))
    with pytest.raises(ValueError, match=r"correct\[1\]"):
        so.fit_threshold(column([0.5, 0.5]), column([True, None]))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [(([1], []), "1 confidences but 0"), (([1], ["no"]), "True or False"), (([1], [1], 95), "between 0 and 1")],
)
def test_bad_input_is_named(arguments, said):
    with pytest.raises(ValueError, match=said):
        so.fit_threshold(*arguments)

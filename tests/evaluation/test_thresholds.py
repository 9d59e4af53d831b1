import math
import random
import re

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
    "tied, and just short": ([0.7, 0.8, 0.9, 1.0], lambda confidence: 0.899),
    "right only at the very top": (GRID, lambda confidence: 1 if confidence > 0.95 else 0.88),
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


@pytest.mark.parametrize("rows", [40, 150, 600])
@pytest.mark.parametrize("population", POPULATIONS)
@pytest.mark.soak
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


@pytest.mark.parametrize(("rows", "wrong", "passes"), [(59, 0, True), (92, 1, False), (93, 1, True)])
def test_the_test_is_exact(rows, wrong, passes):
    assert (sum(math.comb(rows, k) * 0.05**k * 0.95 ** (rows - k) for k in range(wrong + 1)) <= 0.05) == passes
    assert (so.fit_threshold([1] * rows, [index >= wrong for index in range(rows)]).threshold == 1) == passes


def test_calibrated_confidences_get_a_useful_coverage():
    coverages = []
    for seed in range(200):
        rng = random.Random(seed)
        confidences = [rng.betavariate(3, 0.5) for _ in range(500)]
        coverages.append(so.fit_threshold(confidences, [rng.random() < chance for chance in confidences]).coverage)
    assert sum(coverages) / len(coverages) >= 0.38


def test_a_confidently_wrong_top_does_not_hide_the_rows_below_it():
    assert so.fit_threshold(range(2000), [index < 1990 for index in range(2000)]).coverage == 1


def test_series_in_different_orders_are_refused():
    confidences = pd.Series([0.1, 0.9])
    with pytest.raises(ValueError, match="orders"):
        so.fit_threshold(confidences, (confidences > 0.5).iloc[::-1])


@pytest.mark.parametrize("column", [list, pd.Series, pl.Series, pa.array])
def test_accepts_is_false_for_a_missing_confidence_or_threshold(column):
    confidences = column([0.9, None, 0.2, 0.5])
    found, none = so.fit_threshold([0.5] * 99, [True] * 99), so.fit_threshold([], [])
    assert isinstance(found.accepts(confidences), type(column([True])))
    assert pa.array(found.accepts(confidences)).to_pylist() == [True, False, False, True]
    assert pa.array(none.accepts(confidences)).to_pylist() == [False] * 4
    assert (found.accepts(0.5), found.accepts(None)) == (True, False)


def test_a_small_sure_top_of_a_large_sample_is_found():
    fit = so.fit_threshold(range(20_000), [index >= 19_700 or index % 2 for index in range(20_000)])
    assert fit.threshold >= 19_700


@pytest.mark.parametrize("rows", [0, 1, 58])
def test_too_few_rows_give_a_reason(rows):
    fit = so.fit_threshold([1] * rows, [True] * rows)
    assert (fit.threshold, fit.coverage, fit.lower_bound) == (None, 0, None)
    assert "needs 59" in fit.reason


def test_too_many_mistakes_give_a_true_reason():
    correct = [index % 7 > 0 for index in range(200)]
    supported = float(re.search(r"a precision of ([\d.]+), but", so.fit_threshold(range(200), correct).reason)[1])
    assert so.fit_threshold(range(200), correct, supported).threshold is not None
    assert so.fit_threshold(range(200), correct, supported + 0.01).threshold is None
    assert "no precision" in so.fit_threshold(range(200), [False] * 200).reason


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

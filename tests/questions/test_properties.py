"""Seeded properties: any valid reply passes, one broken rule is named, and no reply causes a foreign exception."""

import copy
import datetime as dt
import json
import random

import httpx
import pytest
from support import URL, choice, listing, reply, score, spread, value

import systemone as so

KINDS = ["noul", "choice", "score", "box", "text", "number", "date", "time", "datetime", "duration", "list"]
KINDS += ["estimate", "forecast"]


def weights(rng, count):
    raw, places = [rng.random() ** 4 for _ in range(count)], rng.choice([2, 2, 4, 12])
    return [round(weight / sum(raw), places) for weight in raw]


def span(rng, state):
    start = rng.randrange(len(state))
    return [start, rng.randint(start + 1, len(state))]


def decision(rng, kind):
    if kind == "noul":
        return {}, {"noul": rng.random()}, [("schema", {"noul": 1 + rng.random() + 1e-6})]
    if kind == "box":
        (top, bottom), (left, right) = (sorted(x / 100 for x in rng.sample(range(101), 2)) for _ in range(2))
        box = {"top": top, "bottom": bottom, "left": left, "right": right}
        return {}, {"box": box, "confidence": None}, [("box-edges", {"box": {**box, "left": right, "right": left}})]
    if kind == "choice":
        given = {f"é{index}": weight for index, weight in enumerate(weights(rng, rng.randint(2, 255)))}
        faults = [
            ("choice-offered", {"choice": "other"}),
            ("probability-keys", {"probabilities": {**given, "other": 0}}),
            ("probability-sum", {"probabilities": dict.fromkeys(given, 0.9)}),
        ]
        return {"criteria": dict.fromkeys(given)}, choice(max(given, key=given.get), given), faults
    given = weights(rng, rng.randint(2, 10))
    mean = min(round(sum(level * weight for level, weight in enumerate(given)), 2), len(given) - 1)
    faults = [("score-range", {"score": len(given)}), ("legend", {"legend": {}})]
    return {"criteria": ["level"] * len(given)}, score(mean, given), faults


def single_value(rng, kind, state):
    moment = dt.datetime(2000, 1, 1) + dt.timedelta(seconds=rng.randrange(10**9))
    where, places, threshold = span(rng, state), rng.randint(0, 6), rng.uniform(0.05, 0.95)
    texts = {
        "text": state[slice(*where)],
        "date": f"{moment:%F}",
        "time": f"{moment:%T}",
        "datetime": f"{moment:%FT%T}",
    }
    guess = texts.get(kind, round(rng.uniform(-1e6, 1e6), places))
    p_null = rng.random()
    null = p_null > threshold
    settings = {"null_threshold": threshold} | ({} if kind in texts else {"decimals": places})
    faults = [("null-rule", {"value": guess if null else None}), ("span-range", {"span": [0, len(state) + 1]})]
    if kind == "text":
        faults += [("span-text", {"span": [0, 0]}), ("value-guess", {"value": guess + "!", "p_null": 0})]
    if kind == "number":
        faults += [("number-format", {"value": 0.1234567, "guess": None, "span": None, "p_null": 0})]
    if kind == "duration":
        faults += [("duration-unit", {"unit": "days"})]
    return settings, value(kind, None if null else guess, guess=guess, span=where, p_null=p_null), faults


def distribution(rng, kind):
    low, step = rng.randint(-1000, 1000) / 10, rng.choice([0.01, 0.1, 0.25, 1, 1000])
    settings = {"min": low, "max": low + step * 10**7, "step": step}
    valid = spread(*sorted(low + step * index for index in rng.sample(range(10**7), 3)))
    faults = [
        ("bounds", {**valid, "value": low - step}),
        ("grid", {**valid, "value": low + step / 3}),
        ("quantile-order", {**valid, "p10": valid["p90"]}),
        ("quantiles-unasked", {**valid, "quantiles": [low] * 99}),
    ]
    if kind == "estimate":
        return settings, valid, faults
    faults = [(rule, {"steps": [valid, step]}) for rule, step in faults] + [("horizon", {"steps": [valid]})]
    return {**settings, "horizon": 2}, {"steps": [valid, valid]}, faults


def case(rng, kind):
    """Return a request, a valid answer, and changes to it that each break one rule."""
    state = "".join(rng.choices('ab é😀漢\n"', k=rng.randint(1, 40)))
    if kind in ("noul", "choice", "score", "box"):
        settings, answer, faults = decision(rng, kind)
    elif kind in ("estimate", "forecast"):
        settings, answer, faults = distribution(rng, kind)
    elif kind == "list":
        spans = sorted(span(rng, state) for _ in range(rng.randint(0, 5)))
        settings, answer = {"items": "text"}, listing([state[start:end] for start, end in spans], spans=spans)
        faults = [("list-spans", {"spans": [*spans, None]}), ("list-items", {"value": [1], "spans": [None]})]
    else:
        settings, answer, faults = single_value(rng, kind, state)
    request = {"model": "m", "state": state, "questions": {"q": {"type": kind, **settings}}}
    return request, {"type": kind, **answer}, [*faults, ("answer-type", {"type": "other:type"})]


@pytest.mark.parametrize("kind", KINDS)
def test_valid_replies_pass_and_one_broken_rule_is_named(kind):
    rng = random.Random(kind)
    for _ in range(100):
        request, answer, faults = case(rng, kind)
        assert broken_rules(request, answer) == set()
        for rule, change in faults:
            assert broken_rules(request, answer | change) == {rule}


def broken_rules(request, answer):
    """Leave out the note on coarse rounding, which 255 probabilities at two places can earn honestly."""
    violations = so.validate(request, reply({"q": answer}))
    return {v.rule for v in violations if (v.rule, v.severity) != ("probability-sum", "note")}


def damaged(rng, data):
    data = copy.deepcopy(data)
    places, queue = [], [data]
    for node in queue:
        for key in list(node if isinstance(node, dict) else range(len(node)))[:8]:
            places.append((node, key))
            queue += [node[key]] if isinstance(node[key], dict | list) else []
    node, key = rng.choice(places)
    junk = [None, True, -1, 0.5, 10**400, 1e308, float("nan"), "", "\ud800", "0000-00-00", [], [[]], {}, {"a": None}]
    node[key] = rng.choice(junk)
    return data


@pytest.mark.parametrize("kind", KINDS)
def test_a_damaged_reply_gives_an_answer_or_a_typed_error(kind):
    rng, bodies, refused = random.Random(kind), [], 0
    transport = httpx.MockTransport(lambda _: httpx.Response(200, text=json.dumps(bodies[-1])))
    client = so.Client(url=URL, model="m", transport=transport, validation="lenient")
    for _ in range(300):
        request, answer, _ = case(rng, kind)
        bodies.append(damaged(rng, reply({"q": answer})))
        try:
            response = client.ask(request["state"], request["questions"])
        except so.InvalidResponseError as error:
            refused += bool(str(error).encode())
        else:
            assert json.dumps(response.to_dict(), allow_nan=False)
    assert 0 < refused < 300

"""What the check of packing catches, what it lets through, and what a failure takes back."""

import json
import random
import threading

import httpx
import pandas as pd
import pytest
from test_packing import ODD, SMALL, UNCHECKED, Model, is_odd, texts

import systemone as so
from systemone.testing import FakeServer


def failure(model, rows=2000, questions=ODD, pack=32):
    try:
        for _ in model.client().map(iter(texts(rows)), questions, pack=pack, concurrency=1):
            pass
    except so.PackingError as error:
        return error
    return None


@pytest.mark.parametrize("seed", range(10))
def test_invented_yeses_are_caught(seed):
    yeses = random.Random(seed).sample(texts(2000), 120)
    model = Model(lambda text: 0.95 if text in yeses[:40] else 0.05, lambda text: 0.95 if text in yeses else 0.05)
    assert "yes when packed" in str(failure(model))


@pytest.mark.soak
def test_a_model_at_the_tolerance_does_not_fail_however_long_the_run():
    """In packs of two, these rows are sampled as often as 16 times as many would be in packs of 32."""
    for seed in range(3):
        luck = random.Random(seed)
        model = Model(packed=lambda text, luck=luck: 0.9 if is_odd(text) != (luck.random() < 0.03) else 0.1)
        assert failure(model, rows=16_000, pack=2) is None, seed


@pytest.mark.soak
def test_false_alarms_over_whole_runs_are_within_the_stated_rate():
    """It uses the check by itself, since the thousands of long runs that show a rate of 0.001 would take days."""
    from systemone._packing.check import PackingCheck

    results = {p: FakeServer({"odd": p}).client().ask("s", ODD)._result for p in (True, False)}
    alarms = 0
    for luck in map(random.Random, range(3000)):
        check = PackingCheck()
        for _ in range(400):
            alone = luck.random() < 0.5
            check.add(results[alone], results[alone != (luck.random() < 0.03)])
            if check.judge() is not None:
                break
        alarms += check.failure is not None
    assert alarms <= 3


class CountsTheStateForEachQuestion(Model):
    def __call__(self, request):
        body, reply = json.loads(request.content), json.loads(super().__call__(request).content)
        reply["usage"] = {"input_tokens": len(json.dumps(body["state"])) * len(body["questions"]), "output_tokens": 0}
        return httpx.Response(200, json=reply)


def test_packs_that_cost_over_twice_the_tokens_stop_the_run_and_its_rerun(tmp_path):
    model = CountsTheStateForEachQuestion()
    for _ in range(2):  # the second time, the answers alone are in the cache
        model.bodies.clear()
        with pytest.raises(so.PackingError, match="times the tokens") as caught:
            list(model.client(cache=tmp_path / "cache").map(texts(1000), ODD, pack=32))
        assert (model.sizes.count(32), caught.value.question) == (1, None)


def goes_bad_after(requests):
    model = Model(packed=lambda text: float(is_odd(text) == (len(model.bodies) < requests)))
    return model


def test_a_late_failure_withdraws_this_runs_packed_answers_from_the_table_and_the_cache(store):
    earlier = [f"old {number}" for number in range(64)]
    list(Model().client(cache=store).map(earlier, ODD, pack=SMALL))
    model = goes_bad_after(40)
    client, frame = model.client(cache=store), pd.DataFrame({"s": earlier + texts(2000)})
    with pytest.raises(so.PackingError) as caught:
        client.annotate(frame, ODD, state="s", pack=SMALL, include=["usage"])
    table = caught.value.partial
    answered = table[table["odd"].notna()]
    bought = answered[~answered["s"].isin(earlier)]
    assert set(bought["answered_by"]) == {"custom/m-1"} and len(bought) >= SMALL.check  # the trial's rows, asked alone
    assert bought["odd"].tolist() == list(map(is_odd, bought["s"]))
    assert table["error"].str.contains("withdrawn").sum() > 100
    assert table["input_tokens"].sum() == 101 * model.billed
    again = list(Model().client(cache=store).map(frame["s"].tolist(), ODD, pack=UNCHECKED))
    assert [outcome.state for outcome in again if outcome.replies[0].cached] == earlier


def test_a_late_failure_hands_out_no_further_packed_answer():
    outcomes = goes_bad_after(40).client().map(texts(2000), ODD, pack=SMALL)
    with pytest.raises(so.PackingError):
        list(outcomes)
    assert outcomes.unread == []


@pytest.mark.parametrize("requests", [0, 1, 5, 40, 55])
@pytest.mark.parametrize("concurrency", [1, 16])
def test_a_failed_check_accounts_for_every_token(requests, concurrency):
    model, seen = goes_bad_after(requests), []
    outcomes = model.client().map(texts(2000), ODD, pack=SMALL, concurrency=concurrency)
    with pytest.raises(so.PackingError) as caught:
        seen.extend(outcomes)
    replies = [reply for outcome in seen + outcomes.unread for reply in outcome.replies] + list(caught.value.replies)
    assert sum(reply.usage.input_tokens for reply in replies) == 101 * model.billed


def test_a_failed_check_is_not_hidden_by_what_stopped_the_run_first():
    def broken():
        yield from texts(400)
        has_ended.set()
        raise ValueError

    def packed(text):
        return float(is_odd(text) == (int(text[4:]) < 16 or not has_ended.wait(10)))

    has_ended = threading.Event()
    model = Model(packed=packed)
    with pytest.raises(so.PackingError) as caught:
        list(model.client().map(broken(), ODD, pack=so.Pack(2, check=8), concurrency=256))
    assert isinstance(caught.value.__cause__, ValueError)


def test_a_larger_check_does_not_trust_what_a_smaller_one_kept(tmp_path):
    model = Model(lambda text: 0.95 if text.endswith("50") else 0.05, lambda text: 0.05)
    client = model.client(cache=tmp_path / "cache")
    list(client.map(texts(1000), ODD, pack=so.Pack(32, check=20)))
    with pytest.raises(so.PackingError):
        list(client.map(texts(1000), ODD, pack=so.Pack(32, check=400)))


def test_a_resumed_run_with_rows_missing_here_and_there_is_still_packed(tmp_path):
    model = Model()
    client = model.client(cache=tmp_path / "cache")
    list(client.map([text for number, text in enumerate(texts(3000)) if number % 5], ODD, pack=SMALL))
    model.bodies.clear()
    list(client.map(texts(3000), ODD, pack=SMALL, concurrency=2))
    assert len(model.bodies) < 600 / 3


def test_a_lone_row_is_packed_too_so_that_all_have_one_origin():
    assert {outcome.replies[0].pack for outcome in Model().client().map(texts(9), ODD, pack=UNCHECKED)} == {8}


def test_a_server_that_fails_on_every_pack_is_soon_asked_about_single_rows():
    model = Model(refuse=lambda body: httpx.Response(500) if isinstance(body["state"], dict) else None)
    assert all(outcome.response for outcome in model.client().map(texts(400), ODD, pack=UNCHECKED, concurrency=1))
    assert len(model.bodies) < 410

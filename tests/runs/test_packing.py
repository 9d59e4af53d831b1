"""`pack=`: several rows in a request."""

import asyncio
import itertools
import json
import random
import re
from typing import Literal

import httpx
import pandas as pd
import pytest
from pydantic import BaseModel
from support import PNG, choice, reply

import systemone as so
from systemone.testing import FakeServer, Scripted

ODD = {"odd": so.Noul("Is it odd?")}
SMALL = so.Pack(8, check=16)
UNCHECKED = so.Pack(8, check=0)


def texts(count):
    return [f"row {number}" for number in range(count)]


def is_odd(state):
    return int(state.split()[1]) % 2 == 1


class Model:
    """A server that knows nothing of the SDK: it finds a question's item by the name in its instructions."""

    def __init__(self, alone=lambda state: 0.9 if is_odd(state) else 0.1, packed=None, refuse=lambda body: None):
        self.alone, self.packed, self.refuse = alone, packed or alone, refuse
        self.name, self.bodies, self.billed = "m-1", [], 0

    def __call__(self, request):
        body = json.loads(request.content)
        self.bodies.append(body)
        if refusal := self.refuse(body):
            return refusal
        state, answers = body["state"], {}
        for name, question in body["questions"].items():
            if isinstance(state, str):
                answers[name] = self.alone(state)
            else:
                answers[name] = self.packed(state[re.search(r"item_\d+", str(question["instructions"]))[0]])
        self.billed += 1
        answers = {
            name: one if isinstance(one, dict) else {"type": "noul", "noul": one} for name, one in answers.items()
        }
        usage = {"input_tokens": 101, "output_tokens": 3, "cost": 0.25}
        return httpx.Response(200, json=reply(answers, usage=usage) | {"model": self.name})

    def client(self, **options):
        options = {"url": "http://model.invalid/v1/systemone", "model": "m", "retries": 0, **options}
        return so.Client(transport=httpx.MockTransport(self), **options)

    @property
    def sizes(self):
        return [len(body["state"]) if isinstance(body["state"], dict) else 1 for body in self.bodies]


def values(outcomes):
    return [outcome.error or outcome.response["odd"].value for outcome in outcomes]


def test_rows_come_back_in_order_under_their_own_names_and_usage_adds_up():
    model = Model()
    outcomes = list(model.client().map(iter(texts(400)), ODD, pack=SMALL))
    assert values(outcomes) == list(map(is_odd, texts(400)))
    assert model.sizes.count(8) == 50 and 16 < model.sizes.count(1) <= 20
    usage = sum((outcome.response.usage for outcome in outcomes), so.Usage(0, 0))
    assert (usage.input_tokens, usage.output_tokens) == (101 * model.billed, 3 * model.billed)
    assert usage.cost == pytest.approx(0.25 * model.billed)
    stored = so.Response.from_dict(outcomes[0].response.to_dict())
    assert stored.reply_for("odd").answered_by == "custom/m-1 (pack=8)"


def test_a_model_is_filled_and_a_table_is_mixed_the_same_way_each_time(fake_client):
    class Row(BaseModel):
        odd: bool
        size: Literal["small", "large"]

    server = FakeServer(lambda state: {"odd": is_odd(state), "size": "large" if len(state) > 5 else "small"})
    frame, packs = pd.DataFrame({"s": texts(64)}), []
    for _ in range(2):
        table = fake_client(server).annotate(frame, Row, state="s", pack=SMALL)
        packs.append(sorted(list(one["state"].values()) for one in server.requests if isinstance(one["state"], dict)))
        server.requests.clear()
    assert table["odd"].tolist() == list(map(is_odd, texts(64)))
    assert table["size"].tolist() == ["small"] * 10 + ["large"] * 54
    assert packs[0] == packs[1] and texts(8) not in packs[0]


def test_questions_may_differ_by_row():
    def questions(state):
        return {"which": so.Choice({"about": "it"}, [state, "other"]), "level": so.Score(None, ["low", "high"])}

    server = FakeServer(lambda state: {"which": state, "level": 1})
    outcomes = list(server.client().map(texts(16), questions, pack=UNCHECKED))
    assert [outcome.response.values for outcome in outcomes] == [{"which": text, "level": 1} for text in texts(16)]
    assert len(server.requests) == 2


@pytest.mark.parametrize("rows", [0, 1, 31])
def test_a_run_too_small_to_gain_is_not_packed(rows):
    model = Model()
    assert values(model.client().map(texts(rows), ODD, pack=SMALL)) == list(map(is_odd, texts(rows)))
    assert model.sizes == [1] * rows


@pytest.mark.parametrize(
    ("questions", "options"),
    [({"q": so.Text()}, {}), ({"q": so.Pick("?", ["a", "b"])}, {}), (ODD, {"windows": so.Windows(1000)})],
)
def test_what_cannot_be_packed_is_refused_before_sending(questions, options):
    with pytest.raises(so.InvalidRequestError, match="pack"):
        Model().client().map(texts(3), questions, pack=8, **options)


@pytest.mark.parametrize("pack", [0, True, 1.5, "8"])
def test_a_pack_is_a_number_of_rows(pack):
    with pytest.raises(so.ConfigError, match="pack"):
        Model().client().map(texts(3), ODD, pack=pack)


def test_a_row_with_an_image_fails_alone():
    found = values(Model().client().map(["row 1", [so.Image(PNG)], "row 2"], ODD, pack=UNCHECKED))
    assert found[::2] == [True, False] and "cannot be packed" in str(found[1])


def test_no_packed_answer_is_handed_out_or_kept_if_the_check_fails(tmp_path):
    model = Model(packed=lambda state: 0.1)
    client, handed_out = model.client(cache=tmp_path / "cache"), []
    with pytest.raises(so.PackingError, match="4 of 4 answers to 'odd' that were yes") as caught:
        handed_out += client.map(texts(400), ODD, pack=SMALL)
    assert (handed_out, caught.value.question, caught.value.changed, caught.value.checked) == ([], "odd", 4, 4)
    assert sorted(model.sizes) == [1] * 8 + [8]  # the first pack shows it
    assert not any(outcome.replies[0].cached for outcome in client.map(texts(16), ODD, pack=UNCHECKED))
    with pytest.raises(so.PackingError):
        client.annotate(pd.DataFrame({"s": texts(400)[100:]}), ODD, state="s", pack=SMALL)
    assert client.partial["answered_by"].dropna().tolist() == ["custom/m-1"] * 8


def test_a_model_that_stops_reading_packs_is_caught_as_the_run_goes():
    model, answered = Model(packed=lambda state: float(is_odd(state) == (int(state[4:]) < 4000))), []
    with pytest.raises(so.PackingError):
        for outcome in model.client().map(texts(20_000), ODD, pack=SMALL, concurrency=2):
            answered.append(outcome.index)
    assert 3900 <= len(answered) <= 4500


def passes(model, questions=ODD):
    try:
        return bool(list(model.client().map(texts(1000), questions, pack=32)))
    except so.PackingError:
        return False


@pytest.mark.soak
def test_the_check_passes_small_changes_near_a_boundary_and_catches_a_lost_rare_yes():
    passed = caught = 0
    for draw in map(random.Random, range(100)):
        share = draw.choice([0.02, 0.1, 0.5])
        sound = {text: 0.95 if draw.random() < share else 0.05 for text in texts(1000)}
        sound |= {text: draw.uniform(0.4, 0.6) for text in texts(1000) if draw.random() < 0.02}
        passed += passes(Model(sound.get, lambda text, p=sound: 1 - p[text] if 0.4 <= p[text] <= 0.6 else p[text]))
        rare = {text: draw.uniform(0.7, 1) if draw.random() < 0.03 else 0.05 for text in texts(1000)}
        caught += not passes(Model(rare.get, lambda text: 0.05))
    print(passed, caught)
    assert passed >= 99 and caught >= 95


def test_a_rare_option_that_is_lost_is_caught():
    def answer(label):
        return choice(label, {option: float(option == label) for option in ("usual", "rare")})

    rare = ("row 7", "row 77", "row 177")
    model = Model(lambda text: answer("rare" if text in rare else "usual"), lambda _: answer("usual"))
    assert not passes(model, {"q": so.Choice("?", ["usual", "rare"])})


def error(status, code=None):
    return httpx.Response(status, json={"error": {"type": "invalid_request_error", "code": code, "message": "No."}})


@pytest.mark.parametrize("bad", ["row 3", "row 50"])
@pytest.mark.parametrize("fault", [400, 500, "answer"])
def test_a_bad_row_fails_alone_and_later_packs_are_whole(fault, bad):
    if fault == "answer":
        model = Model(lambda state: 7 if state == bad else float(is_odd(state)))
    else:
        model = Model(refuse=lambda body: error(fault) if f'"{bad}"' in json.dumps(body) else None)
    outcomes = list(model.client().map(texts(200), ODD, pack=SMALL, concurrency=1))
    assert [outcome.state for outcome in outcomes if outcome.error] == [bad]
    assert model.sizes.count(8) >= 23
    assert sum(one.usage.input_tokens for outcome in outcomes for one in outcome.replies) == 101 * model.billed


def test_a_pack_that_is_too_large_is_halved_and_later_ones_start_smaller():
    model = Model(refuse=lambda body: error(413) if len(body["questions"]) > 5 else None)
    assert values(model.client().map(texts(320), ODD, pack=so.Pack(16, check=0), concurrency=1)) == [False, True] * 160
    assert len(model.bodies) - model.billed <= 3


def test_packs_fit_the_known_limits():
    model = Model()
    list(model.client(limits=so.Limits(questions=6)).map(texts(9), ODD | {"again": so.Noul()}, pack=UNCHECKED))
    assert model.sizes == [3, 3, 3]
    model.bodies.clear()
    list(model.client().map([f"row {number} {'é' * 20_000}" for number in range(4)], ODD, pack=UNCHECKED))
    assert model.sizes == [2, 2]


def test_a_resumed_run_pays_only_for_missing_rows_and_packed_answers_are_kept_apart(store):
    model = Model()
    client = model.client(cache=store)
    list(client.map(texts(100)[::2], ODD, pack=UNCHECKED))
    model.bodies.clear()
    assert values(client.map(texts(100), ODD, pack=so.Pack(10, check=0))) == [False, True] * 50
    assert sorted(text for body in model.bodies for text in body["state"].values()) == sorted(texts(100)[1::2])
    assert not client.ask("row 0", ODD).replies[0].cached
    others = client.with_options(tenant="other").map(texts(8), ODD, pack=UNCHECKED)
    assert not any(outcome.replies[0].cached for outcome in others)


def test_a_few_missing_rows_do_not_hold_up_a_long_resumed_run(tmp_path):
    model = Model()
    client = model.client(cache=tmp_path / "cache")
    list(client.map([text for text in texts(600) if not text.endswith("00")], ODD, pack=SMALL))
    model.bodies.clear()
    assert values(client.map(iter(texts(600)), ODD, pack=SMALL, concurrency=1)) == [False, True] * 300
    assert sum(model.sizes) <= 8


def test_an_evaluation_measures_todays_model_at_this_size_and_its_thresholds_know_the_packing(tmp_path):
    model, frame = Model(), pd.DataFrame({"s": texts(160), "label": [False, True] * 80})
    client = model.client(cache=tmp_path / "cache")

    def evaluate(pack):
        model.bodies.clear()
        return client.evaluate(frame, ODD, state="s", labels={"odd": "label"}, pack=pack)

    plain, packed = evaluate(None), evaluate(UNCHECKED)
    assert packed.compare(plain)["odd"].difference == 0
    assert packed.thresholds(0.9).accepts(packed.table, "odd").all()
    assert not plain.thresholds(0.9).accepts(packed.table, "odd").any()
    assert evaluate(UNCHECKED)["odd"].accuracy == 1 and model.sizes == [1]
    model.name = "m-2"
    assert set(evaluate(UNCHECKED).table["answered_by"]) == {"custom/m-2 (pack=8)"}
    assert set(evaluate(so.Pack(4, check=0)).table["answered_by"]) == {"custom/m-2 (pack=4)"}


@pytest.mark.parametrize("rows", [2, 9, 100, 300])
def test_a_small_evaluation_is_packed_and_checked_but_vouches_for_no_later_run(tmp_path, rows):
    model, frame = Model(), pd.DataFrame({"s": texts(rows), "label": list(map(is_odd, texts(rows)))})
    client, options = model.client(cache=tmp_path / "cache"), {"state": "s", "labels": {"odd": "label"}, "pack": 32}
    for _ in range(2):
        model.bodies.clear()
        assert set(client.evaluate(frame, ODD, **options).table["answered_by"]) == {"custom/m-1 (pack=32)"}
    assert model.sizes == [1]
    assert set(client.annotate(frame, ODD, state="s", pack=32)["answered_by"]) == {"custom/m-1"}


def test_a_small_evaluation_shows_that_a_model_cannot_read_packs():
    frame = pd.DataFrame({"s": texts(100), "label": [False, True] * 50})
    with pytest.raises(so.PackingError):
        Model(packed=lambda state: 0.1).client().evaluate(frame, ODD, state="s", labels={"odd": "label"}, pack=32)


def test_a_backup_and_a_stronger_model_are_asked_about_rows_alone(fake_client):
    first = FakeServer({"odd": lambda state: Scripted(True, 0.6) if state == "row 20" else is_odd(state)})
    backup, strong = FakeServer({"odd": is_odd}), FakeServer({"odd": is_odd})
    client = (
        fake_client(first, retries=0)
        .with_fallback(fake_client(backup))
        .with_escalation(fake_client(strong), below={"odd": 0.7})
    )
    first.fail(503, times=2)
    assert values(client.map(texts(24), ODD, pack=UNCHECKED, concurrency=1)) == [False, True] * 12
    assert [one["state"] for one in backup.requests + strong.requests] == ["row 0", "row 20"]


def test_a_budget_stops_the_run_with_its_rows():
    model = Model()
    client = model.client(budget=so.Budget(cost=1))
    with pytest.raises(so.BudgetError):
        client.annotate(pd.DataFrame({"s": texts(400)}), ODD, state="s", pack=UNCHECKED, concurrency=1)
    assert (model.billed, client.partial["odd"].notna().sum()) == (4, 32)


@pytest.mark.parametrize(("status", "raised"), [(401, so.AuthenticationError), (503, so.ServerError)])
def test_a_fault_of_every_row_stops_the_run_early(status, raised):
    model = Model(refuse=lambda body: error(status))
    with pytest.raises(raised):
        list(model.client().map(texts(5000), ODD, pack=32, concurrency=2))
    assert len(model.bodies) < 80


def test_rows_before_a_fault_of_the_input_are_answered_and_an_endless_input_is_read_as_needed():
    def broken():
        yield from texts(5)
        raise OSError

    outcomes = Model().client().map(broken(), ODD, pack=SMALL)
    assert len(list(itertools.islice(outcomes, 5))) == 5
    with pytest.raises(OSError):
        next(outcomes)
    numbers = itertools.count()
    outcomes = Model().client().map((f"row {number}" for number in numbers), ODD, pack=SMALL, concurrency=2)
    assert len(list(itertools.islice(outcomes, 1000))) == 1000 and next(numbers) < 1100


@pytest.mark.parametrize("seed", range(12))
def test_every_row_is_answered_once_whatever_fails(seed, tmp_path):
    draw = random.Random(seed)
    rows, rate = texts(draw.choice([33, 40, 150])), draw.choice([0, 0.1, 0.4])
    model = Model(refuse=lambda body: error(400) if draw.random() < rate else None)
    client = model.client(cache=tmp_path / "cache" if seed % 2 else None)
    pack = so.Pack(draw.choice([1, 2, 7, 50]), check=draw.choice([1, 16]))
    outcomes = list(client.map(rows, ODD, pack=pack, concurrency=draw.choice([1, 4])))
    assert [outcome.state for outcome in outcomes] == rows
    assert all(outcome.error or outcome.response["odd"].value == is_odd(outcome.state) for outcome in outcomes)
    assert sum(one.usage.input_tokens for outcome in outcomes for one in outcome.replies) == 101 * model.billed


def test_the_check_also_holds_where_each_row_has_names_of_its_own():
    assert not passes(Model(packed=lambda state: 0.1), lambda state: {state: so.Noul("Odd?")})


def test_a_checked_run_does_not_use_what_an_unchecked_one_kept(tmp_path):
    client = Model(packed=lambda state: 0.1).client(cache=tmp_path / "cache")
    list(client.map(texts(64), ODD, pack=UNCHECKED))
    with pytest.raises(so.PackingError):
        list(client.map(texts(64), ODD, pack=SMALL))


def test_a_stop_during_the_check_keeps_the_rows_that_were_answered_alone():
    client = Model().client(budget=so.Budget(cost=2))
    with pytest.raises(so.BudgetError):
        client.annotate(pd.DataFrame({"s": texts(64)}), ODD, state="s", pack=SMALL, concurrency=1)
    assert client.partial["answered_by"].dropna().tolist() == ["custom/m-1"] * 7


def test_ctrl_c_keeps_the_finished_packs_and_a_rerun_sends_the_rest(tmp_path):
    def interrupt(body):
        if len(model.bodies) == 4:
            raise KeyboardInterrupt

    model, frame = Model(refuse=interrupt), pd.DataFrame({"s": texts(80)})
    client = model.client(cache=tmp_path / "cache")
    with pytest.raises(KeyboardInterrupt):
        client.annotate(frame, ODD, state="s", pack=UNCHECKED, concurrency=1)
    assert client.partial["odd"].notna().sum() == 24
    assert client.annotate(frame, ODD, state="s", pack=UNCHECKED)["odd"].tolist() == [False, True] * 40
    assert model.billed == 10


def test_an_async_source_is_packed_and_closing_the_run_leaves_no_task():
    async def source():
        for number in itertools.count():
            await asyncio.sleep(0)
            yield f"row {number}"

    async def main():
        outcomes = server.async_client().map(source(), ODD, pack=SMALL, concurrency=2)
        first = [await anext(outcomes) for _ in range(100)]
        await outcomes.aclose()
        return values(first), {outcome.replies[0].pack for outcome in first}, len(asyncio.all_tasks())

    server = FakeServer({"odd": is_odd})
    assert asyncio.run(main()) == ([False, True] * 50, {8}, 1)

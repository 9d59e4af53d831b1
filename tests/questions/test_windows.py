"""Long texts, read in windows."""

import itertools
import json
import random
import re
import signal
import threading

import httpx
import polars as pl
import pydantic
import pytest
from support import ONE, PNG, URL, error_body, listing, reply, value

import systemone as so
from systemone.testing import FakeServer, Scripted

QUESTIONS = {"penalty": so.Noul(), "party": so.Text(), "codes": so.List(), "sums": so.List(items="number")}


def reader(make_client=so.Client, longest=10**9, too_long="refuse", **options):
    """A client whose model finds the same things in any text that has them whole. Its sums have no spans."""
    states = []

    def respond(request):
        body = json.loads(request.content)
        text = body["state"]
        if len(text) > longest and too_long == "refuse":
            return httpx.Response(400, json=error_body("context_length_exceeded"))
        states.append(text)
        party, codes = (
            re.search(r"Acme( Holdings( Ltd)?)?", text[:longest]),
            list(re.finditer(r"K-\d+", text[:longest])),
        )
        answers = {
            "penalty": {"type": "noul", "noul": 0.9 if "a penalty is due" in text[:longest] else 0.1},
            "party": value("text", party[0], guess=party[0], span=party.span()) if party else value("text", None),
            "codes": listing([code[0] for code in codes], spans=[code.span() for code in codes]),
            "sums": listing([int(amount) for amount in re.findall(r"\$(\d)", text[:longest])]),
        }
        asked = {name: answers[name] for name in body["questions"]}
        return httpx.Response(200, json=reply(asked, truncated=len(text) > longest))

    return make_client(url=URL, model="m", transport=httpx.MockTransport(respond), **options), states


def document(rng):
    words = rng.choices(
        ["lorem", "ipsum", "é😀漢", "K-7", "K-1234", "$5", "$8"], [20, 20, 5, 2, 2, 2, 1], k=rng.randint(50, 900)
    )
    for phrase in rng.sample(["Acme Holdings Ltd", "a penalty is due"], rng.randint(0, 2)):
        words.insert(rng.randrange(len(words)), phrase)
    gaps = rng.choice([[" "], [" "] * 12 + [". ", ".\n\n"], [""]])
    return "".join(word + rng.choice(gaps) for word in words)


def evidence(response):
    return response.values, response["party"].span, response["codes"].spans


@pytest.mark.parametrize("seed", range(80))
def test_windows_give_the_same_values_and_spans_as_one_request(seed):
    rng = random.Random(seed)
    text, size = document(rng), rng.randint(60, 1500)
    whole = reader()[0].ask(text, QUESTIONS)
    client, states = reader(
        longest=rng.choice([10**9, 400]), too_long=rng.choice(["refuse", "cut"]), validation="strict"
    )
    response = client.ask(text, QUESTIONS, windows=so.Windows(size, overlap=rng.randint(20, min(size // 2, 200))))
    assert evidence(response) == evidence(whole)
    assert (len(response.replies), response.truncated) == (len(states), False)
    assert max(map(len, states)) <= size


def test_cuts_fall_at_the_ends_of_paragraphs_or_else_of_sentences(make_client):
    for gap, ending in (("\n\n", "here.\n\n"), (" ", ". ")):
        client, states = reader(make_client)
        text = ("One thing is said. Another is said here." + gap) * 30
        client.ask(text, {"penalty": so.Noul()}, windows=so.Windows(400, overlap=50))
        assert len(states) > 3 and all(state.endswith(ending) and state[0] in "OA" for state in states)


def test_the_most_confident_value_wins_with_a_note(fake_client):
    server = FakeServer({"q": lambda text: Scripted("Bo", 0.9) if "Bo" in text else Scripted("Ann", 0.6)})
    arguments = {"state": "Ann. " * 20 + "Bo.", "questions": {"q": so.Text()}, "windows": so.Windows(50, overlap=0)}
    response = fake_client(server).ask(**arguments)
    assert (response["q"].span, [note.rule for note in response.violations]) == (
        so.Span(100, 102, "Bo"),
        ["windows-disagree"],
    )
    assert re.search(r"Ann\. <mark[^>]*>Bo</mark>", response._repr_html_())
    with pytest.raises(so.InvalidResponseError, match="windows-disagree"):
        fake_client(server, validation="strict").ask(**arguments)


def test_if_one_window_fails_the_call_fails_with_what_was_paid_for(fake_client):
    server = FakeServer({"q": lambda text: {"type": "refusal"} if "bad" in text else True})
    with pytest.raises(so.RefusedError) as caught:
        fake_client(server).ask("fine. " * 20 + "bad", ONE, windows=so.Windows(50))
    assert len(caught.value.replies) == len(server.requests) > 1


def test_halving_ends():
    client, _ = reader(longest=10)
    with pytest.raises(so.InputTooLargeError, match="Shorten"):
        client.ask("word " * 400, QUESTIONS, windows=so.Windows(1000))


@pytest.mark.parametrize(
    ("state", "question", "said"),
    [
        ("text", so.Choice("?", ["a", "b"]), "merge the type choice"),
        ("text", so.Estimate(min=0, max=1), "merge the type estimate"),
        ("text", so.Pick("?", ["a", "b"]), "merge the type pick"),
        ({"a": "text"}, so.Noul(), "plain text"),
        (so.Image(PNG), so.Noul(), "plain text"),
        ("word " * 10**6, so.Noul(), "may make 500"),
    ],
)
def test_what_cannot_be_merged_or_is_too_long_is_refused_unsent(state, question, said):
    server = FakeServer()
    with pytest.raises(so.InvalidRequestError, match=said):
        server.client().ask(state, {"q": question}, windows=so.Windows(100))
    assert server.requests == []


@pytest.mark.parametrize("arguments", [(0,), (1.5,), (100, 51), (100, -1)])
def test_a_window_must_be_possible(arguments):
    with pytest.raises(so.ConfigError, match="window"):
        so.Windows(*arguments)


def test_windows_work_in_extract_map_and_annotate_with_a_cache(fake_client, tmp_path):
    server, text = FakeServer({"who": "Ann", "all": ["Ann"]}), "Nothing here. " * 20 + "Ann signed."
    client, windows = fake_client(server, cache=tmp_path / "cache"), so.Windows(100, overlap=20)
    model = pydantic.create_model("Signed", who=str, all=list[str])
    assert client.extract(text, model, windows=windows).value == model(who="Ann", all=["Ann"])
    sent = len(server.requests)
    assert next(client.map([text], model, windows=windows)).response["all"].spans == [so.Span(280, 283, "Ann")]
    table = client.annotate(pl.DataFrame({"t": [text]}), model, state="t", windows=windows, include=["span"])
    assert (table["who_span"][0]["start"], len(server.requests)) == (280, sent)


@pytest.mark.parametrize(("size", "overlap", "longest"), [(10_000, 2_000, 2_000), (4_000, 2_000, 600)])
def test_halved_windows_that_reach_into_their_neighbours_list_each_item_once(size, overlap, longest):
    text = " ".join(f"Item K-{number} is ${number % 7}." for number in range(800))
    halved = reader(longest=longest)[0].ask(text, QUESTIONS, windows=so.Windows(size, overlap))
    assert evidence(halved) == evidence(reader()[0].ask(text, QUESTIONS))


def test_the_limit_on_requests_counts_a_split_set_too():
    server = FakeServer()
    with pytest.raises(so.InputTooLargeError, match="may make 500"):
        server.client(limits=so.Limits(questions=1)).ask("word " * 4000, QUESTIONS, windows=so.Windows(100))
    assert server.requests == []


def test_a_table_shows_where_windows_disagree():
    client = FakeServer({"who": lambda text: "Bo" if "Bo" in text else "Ann"}).client()
    frame = pl.DataFrame({"t": ["Ann. " * 40, "Ann. " * 40 + "Bo."]})
    agreed, disputed = client.annotate(frame, {"who": so.Text()}, state="t", windows=so.Windows(100))["notes"]
    assert agreed is None and "windows-disagree" in disputed


def test_ctrl_c_leaves_the_queued_windows_unsent():
    def answer(text):
        if next(answered) == 3:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        return True

    answered, server, before = itertools.count(1), FakeServer({"q": answer}), set(threading.enumerate())
    usual_handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job ignores it
    try:
        with pytest.raises(KeyboardInterrupt):
            server.client(rate=10).ask("word " * 600, ONE, windows=so.Windows(100))
    finally:
        signal.signal(signal.SIGINT, usual_handler)
    for thread in set(threading.enumerate()) - before:
        if thread.name == "systemone":
            thread.join()
    assert len(server.requests) < 20  # of over 30


def finding(*findings):
    """A client whose model gives the first of these phrases that a window has, with its confidence and p_null."""

    def answer(text):
        for phrase, confidence, p_null in findings:
            if phrase in text:
                span = [text.index(phrase), text.index(phrase) + len(phrase)]
                return value("text", phrase, guess=phrase, span=span, confidence=confidence, p_null=p_null)
        return None

    return FakeServer({"q": answer}).client()


def test_a_value_that_may_not_be_there_loses_to_one_that_is():
    client = finding(("Freedonia", 0.86, 0.38), ("Ruritania", 0.75, 0.001))
    response = client.ask("Freedonia. " + "Filler. " * 40 + "Ruritania.", {"q": so.Text()}, windows=so.Windows(100))
    assert response["q"].value == "Ruritania"


def test_only_a_cut_makes_a_span_give_way():
    text = "Start. " + "word " * 60 + "the laws of Ruritania apply " + "word " * 60
    long, short = ("Start", "the laws of Ruritania apply"), "Ruritania"

    def answer(window):
        phrase, confidence = (long[1], 0.1) if long[0] in window else (short, 0.99)
        at = window.find(phrase)
        return (
            None if at < 0 else value("text", phrase, guess=phrase, span=[at, at + len(phrase)], confidence=confidence)
        )

    assert (
        FakeServer({"q": answer}).client().ask(text, {"q": so.Text()}, windows=so.Windows(450, 225))["q"].value == short
    )


def test_rival_values_lower_the_confidence_and_are_named_with_their_spans():
    text, questions = "Rent is 500. " + "Filler. " * 40 + "Amended to 900.", {"q": so.Text()}
    client = finding(("500", 0.98, 0), ("900", 0.95, 0))
    response = client.ask(text, questions, windows=so.Windows(100))
    assert (response["q"].value, response["q"].confidence) == ("500", pytest.approx(0.98 * 0.98 / 1.93))
    assert response["q"].raw["rivals"] == [{"value": "900", "span": [344, 347], "sureness": 0.95}]
    assert "500 at 8-11 (0.98), and also 900 at 344-347 (0.95)" in str(response.violations[0])
    assert so.Response.from_dict(response.to_dict(), questions)["q"].raw == response["q"].raw
    with pytest.raises(so.InvalidResponseError) as caught:
        client.with_options(validation="strict").ask(text, questions, windows=so.Windows(100))
    assert "900" not in str(caught.value)


def test_a_noul_says_which_window_it_came_from():
    text = "Filler. " * 40 + "Here a penalty is due. " + "Filler. " * 40
    start, end = reader()[0].ask(text, {"penalty": so.Noul()}, windows=so.Windows(100, 30))["penalty"].raw["window"]
    assert "a penalty is due" in text[start:end] and end - start <= 100


@pytest.mark.parametrize("overlap", [None, 0, 100])
def test_a_table_is_cut_between_its_rows(overlap):
    client, states = reader()
    client.ask("Acme Ltd. | 3 pcs. of No. 7 | 12.50\n" * 100, {"party": so.Text()}, windows=so.Windows(500, overlap))
    assert len(states) > 5 and all(state.startswith("Acme") and state.endswith("12.50\n") for state in states)


def test_a_list_is_as_sure_as_its_least_sure_window_and_one_cut_window_marks_the_whole():
    server = FakeServer({"q": lambda text: Scripted([], 0.4 if "odd" in text else 0.9)})
    assert server.client().ask("fine " * 50 + "odd", {"q": so.List()}, windows=so.Windows(100))["q"].confidence == 0.4
    client, _ = reader(longest=60, too_long="cut", allow_truncation=True)
    assert client.ask("word " * 22 + "a penalty is due", {"penalty": so.Noul()}, windows=so.Windows(100)).truncated


def test_a_value_whose_start_a_window_cut_off_gives_way_to_the_whole_one():
    client = finding(("Acme Holdings Ltd", 0.6, 0), ("Ltd", 0.99, 0))
    text = "word " * 16 + "Acme Holdings Ltd " + "word " * 12
    response = client.ask(text, {"q": so.Text()}, windows=so.Windows(100, overlap=4))
    assert (response["q"].value, response.violations) == ("Acme Holdings Ltd", [])


def test_a_lists_items_come_in_the_order_of_the_text():
    client = FakeServer({"q": lambda text: re.findall(r"K-\d+", text)[::-1]}).client()
    codes = [f"K-{number}" for number in range(10, 50)]
    assert list(client.ask(" ".join(codes), {"q": so.List()}, windows=so.Windows(60, 10))["q"].value) == codes


def test_rivals_that_are_not_sure_at_all_give_an_answer_that_is_not():
    client = finding(("500", 0, 0), ("900", 0, 0))
    assert client.ask("500 " + "word " * 40 + "900", {"q": so.Text()}, windows=so.Windows(100))["q"].confidence == 0


def test_a_windows_own_violations_are_kept():
    server = FakeServer({"q": lambda text: value("text", "Bo", guess="Bo", span=[0, 2]) if "Bo" in text else None})
    client = server.client(validation="lenient")
    assert client.ask("word " * 40 + "Bo", {"q": so.Text()}, windows=so.Windows(100)).violations

"""What only a real server can show. Run them on yours:

    SYSTEMONE_PROVIDER=typesafe SYSTEMONE_API_KEY=... scripts/test -m live

`SYSTEMONE_URL` and `SYSTEMONE_MODEL` apply too. The tests make about thirty calls, one of them with a long state.
"""

import io
import os

import PIL.Image
import pytest

import systemone as so

pytestmark = [
    pytest.mark.live,
    pytest.mark.skipif(
        not (os.environ.get("SYSTEMONE_PROVIDER") or os.environ.get("SYSTEMONE_URL")),
        reason="set SYSTEMONE_PROVIDER or SYSTEMONE_URL",
    ),
]

STATE = "Ann ordered a lamp and a rug for $59.90 on 3 March 2026 at 14:30. It came 4 days late. Sales: 3, 4, 5, 6."
REFUND = {"refund": so.Noul("Is a refund asked for?")}
QUESTIONS = [
    so.Noul("Was it late?", {"true": "It came after the promised day"}),
    so.Choice("Which team should look at it?", {"billing": "Charges", "shipping": None}),
    so.Score("How urgent is it?", ["can wait", "this week", "today"]),
    so.Text("Who ordered?"),
    so.Number("How much was it?", decimals=2),
    so.Date("On which day was it ordered?"),
    so.Time("At what time was it ordered?"),
    so.DateTime("When was it ordered?"),
    so.Duration("How late was it?", unit="days"),
    so.List("What was ordered?"),
    so.Estimate("How old is Ann?", min=0, max=100),
    so.Forecast("Sales", min=0, max=50, horizon=2, interval="day"),
]


@pytest.fixture
def live(make_client):
    return make_client(validation="strict", timeout=120)


def picture(colour):
    return so.Image(PIL.Image.new("RGB", (64, 64), colour))


@pytest.mark.parametrize("question", [*QUESTIONS, so.Box("The red area")], ids=lambda question: question.type)
def test_each_type_on_offer_passes_strict_validation(live, question):
    state = {"photo": picture("red")} if question.type == "box" else STATE
    try:
        response = live.ask(state, {"q": question})
    except so.InvalidRequestError as error:
        if question.type in ("noul", "choice", "score"):
            raise
        pytest.skip(f"not on offer: {type(error).__name__}")
    assert response["q"].type == question.type
    assert response.usage.input_tokens > 0


def test_another_image_gives_another_answer(live):
    question = {"red": so.Noul("Is the picture red?")}
    try:
        red, blue = (live.ask({"photo": picture(colour)}, question)["red"].noul for colour in ("red", "blue"))
    except so.InvalidRequestError as error:
        pytest.skip(f"images are refused, and so not ignored: {error}")
    assert red != blue


def test_a_pick_takes_more_options_than_a_request_does(live):
    options = [f"item {number}" for number in range(300)]
    answer = live.ask("I would like item 7.", {"q": so.Pick("Which item is wanted?", options)})["q"]
    assert answer.value in options
    assert 1 < len(answer.ranked) < len(options)


def test_too_long_an_input_has_its_own_error(live):
    with pytest.raises((so.InputTooLargeError, so.TruncatedError)):
        live.ask("The parcel came on time and all was well. " * 40_000, REFUND)


@pytest.mark.skipif(not os.environ.get("SYSTEMONE_API_KEY"), reason="set SYSTEMONE_API_KEY to try a wrong one")
def test_a_wrong_key_has_its_own_error(live):
    with pytest.raises(so.AuthenticationError):
        live.with_options(api_key="sk-not-the-key").ask(STATE, REFUND)


@pytest.mark.parametrize("kind", ["PNG", "WEBP"])
def test_ink_on_a_transparent_image_is_seen_as_on_paper(live, kind):
    def asked(page):
        drawing, file = PIL.Image.new("RGBA", (64, 64), page), io.BytesIO()
        drawing.paste("black", (8, 24, 56, 40))
        drawing.save(file, kind, lossless=True)
        return live.ask({"scan": so.Image(file.getvalue())}, {"q": so.Noul("Is there a bar?")})["q"].noul

    try:
        transparent, on_paper, all_black = asked((0, 0, 0, 0)), asked("white"), asked("black")
    except so.InvalidRequestError as error:
        pytest.skip(f"images are refused: {error}")
    assert abs(transparent - on_paper) < abs(transparent - all_black)

import datetime as dt
import pickle
from xml.etree import ElementTree

import pytest
from support import choice, estimate, listing, score, value

import systemone as so
from systemone.testing import FakeServer, Scripted

HOSTILE = "</div><script>alert(1)</script>\"'&amp;<img src=x>"


def page(state, script, model="fake", **options):
    """Asks {name: (question, scripted answer)}, and parses the HTML, which must be well formed."""
    server = FakeServer({name: answer for name, (_, answer) in script.items()}, **options)
    client = server.client(model=model, validation="lenient", allow_truncation=True)
    response = client.ask(state, {name: question for name, (question, _) in script.items()})
    return ElementTree.fromstring(pickle.loads(pickle.dumps(response))._repr_html_().encode())


def text(element):
    return "".join(element.itertext())


def marks(root):
    return [text(mark) for mark in root.iter("mark")]


def test_bars_are_as_long_as_their_probabilities():
    root = page("text", {"team": (so.Choice("?", ["a", "b"]), Scripted("b", 0.5)), "spam": (so.Noul(), 0.1)})
    shares = [float(filled.get("width")) / float(track.get("width")) for track, filled in root.iter("svg")]
    assert shares == pytest.approx([0.75, 0.25, 0.1])
    assert "0.75b0.25a" in text(root)


@pytest.mark.parametrize(
    ("question", "middle"),
    [
        (so.Estimate(min=0, max=10), 5),
        (so.Estimate(min=1, max=100, scale="log"), 10),
        (so.Estimate(min=0, max=2 * 10**400), 10**400),
        (so.Estimate(min=dt.date(2026, 1, 1), max=dt.date(2026, 1, 3)), dt.date(2026, 1, 2)),
    ],
    ids=["linear", "log", "huge", "dates"],
)
def test_an_estimate_is_drawn_between_its_bounds(question, middle):
    (svg,) = page("text", {"q": (question, middle)}).iter("svg")
    assert float(svg.find("circle").get("cx")) == float(svg.get("viewBox").split()[2]) / 2


def test_a_forecast_is_a_line_inside_a_band():
    (svg,) = page("text", {"q": (so.Forecast(min=0, max=9, horizon=2), [(1, 2, 3), (2, 4, 8)])}).iter("svg")
    band, line = ([float(point.split(",")[1]) for point in shape.get("points").split()] for shape in svg)
    assert band[0] < line[0] < band[3] and band[1] < line[1] < band[2] and line[1] < line[0]


def test_spans_are_highlighted_even_where_they_overlap_but_a_guess_is_not():
    script = {
        "name": (so.Text(), "Ada Byron"),
        "family": (so.Text(), "Byron King"),
        "town": (so.Text(), value("text", None, guess="Oslo", span=[20, 24])),
    }
    root = page("😀 Ada Byron King of Oslo", script)
    assert marks(root) == ["Ada ", "Byron", " King"]
    assert [text(label).strip() for label in root.iter("sup")] == ["name", "family"]
    assert marks(page({"body": "😀 Ada"}, {"name": (so.Text(), "Ada")})) == ["Ada"]


def test_all_text_stays_text():
    script = {
        HOSTILE: (so.Text(), HOSTILE),
        "option": (so.Choice("?", [HOSTILE]), HOSTILE),
        "level": (so.Score("?", [HOSTILE, {HOSTILE: 1}]), 0),
        "unit": (so.Number(unit=HOSTILE), 7),
        "items": (so.List(), [HOSTILE]),
        "vendor": (so.Extension("a:b"), {HOSTILE: HOSTILE}),
        "odd": (so.Text(), value("text", "\ud800\x00\u202e")),
        "keys": (so.Choice("?", ["a"]), choice("a", {HOSTILE: 1})),
    }
    root = page(f"$1 and $2 {HOSTILE}", script, model=HOSTILE)
    assert {element.tag for element in root.iter()} <= {"div", "span", "b", "bdi", "mark", "sup", "svg", "rect"}
    assert not any("alert" in setting for element in root.iter() for setting in element.attrib.values())
    assert f"$1 and $2 {HOSTILE}" in text(root)
    assert "\u202e" not in text(root)
    assert all(run.count("$") <= 1 for run in root.itertext())  # or MathJax would take it for a formula


def test_a_large_response_is_bounded_and_keeps_its_evidence():
    state = "word " * 200_000 + "needle" + " word" * 200_000
    spans = [[5 * index, 5 * index + 4] for index in range(5000)]
    script = {
        "found": (so.Text(), "needle"),
        "long": (so.Text(), state[:500_000]),
        "words": (so.List(), listing(["word"] * 5000, spans=spans)),
        "sales": (so.Forecast(min=0, max=9, horizon=2000), [1] * 2000),
        "kind": (so.Choice("?", [f"option {n}" for n in range(255)]), "option 200"),
        **{f"q{n}": (so.Noul(), True) for n in range(500)},
    }
    root = page(state, script)
    assert len(ElementTree.tostring(root)) < 60_000
    assert "needle" in marks(root)
    assert "465 more answers" in text(root)


def test_what_lenient_validation_admits_is_shown_with_its_faults():
    script = {
        "score": (so.Score("?", ["a", "b"]), score(0.5, [0.2, 0.3, 0.5])),
        "range": (so.Estimate(min=1, max=9, scale="log"), estimate(99, 0, -5)),
    }
    shown = text(page({"no": "text"}, script, truncated=True))
    assert "truncated" in shown and "[probability-keys]" in shown and "[bounds]" in shown


def test_reprs_are_short_and_readable():
    client = FakeServer({"spam": 0.97, "name": "Ada"}).client()
    response = client.ask("Ada", {"spam": so.Noul("Is this spam?"), "name": so.Text()})
    assert repr(response) == "<Response from 'fake': spam=True, name='Ada'>"
    assert repr(response["spam"]) == "NoulAnswer(value=True, noul=0.97)"
    assert repr(so.Noul("Is this spam?")) == "Noul(instructions='Is this spam?')"

    questions = {f"q{n}": so.Text("long " * 1000) for n in range(100)}
    large = FakeServer(dict.fromkeys(questions, "word " * 1000)).client().ask("text", questions)
    assert len(repr(large)) < 600 and repr(large).endswith("92 more>")
    assert len(repr(large["q0"])) < 120 and len(repr(questions["q0"])) < 120

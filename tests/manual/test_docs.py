"""Runs the Python blocks of the README and the docs. A page's blocks run in order, in one namespace."""

import json
import os
import re
import subprocess
import sys

import httpx
import pytest
import typesafe_sdk
from samples import BOX
from support import PNG, ROOT, YES, choice, estimate, listing, reply, score, spread, value

import systemone as so

MARKS = {'provider="local"': pytest.mark.models, "pydantic_ai": pytest.mark.tools, "import mcp": pytest.mark.tools}
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def case(page):
    code = "".join(blocks(page))
    marks = [mark for needs, mark in MARKS.items() if needs in code]
    return pytest.param(page, id=page.name, marks=marks)


def some_answer(question):
    kind, criteria = question["type"], list(question.get("criteria", ()))
    if kind == "choice":
        return choice(criteria[0], {label: int(label == criteria[0]) for label in criteria})
    if kind == "score":
        return score(0, [1] + [0] * (len(criteria) - 1))
    if kind == "list":
        return listing([], spans=[])
    if kind == "estimate":
        return estimate(1, 2, 3)
    if kind == "forecast":
        return {"type": kind, "steps": [spread(1, 2, 3)] * question["horizon"]}
    found = {"text": "114", "date": "2026-04-01", "time": "14:30", "datetime": "2026-04-01T14:30"}
    return {"noul": YES, "box": BOX}.get(kind) or value(kind, found.get(kind, 2 if question.get("integer") else 59.9))


def any_provider(request):
    body = json.loads(request.content)
    questions = body.get("questions") or body["fields"]
    return httpx.Response(200, json=reply({name: some_answer(question) for name, question in questions.items()}))


@pytest.mark.parametrize("page", [case(page) for page in PAGES if blocks(page)])
def test_the_code_runs(page, request, tmp_path, monkeypatch):
    if not request.node.get_closest_marker("models"):
        request.getfixturevalue("httpx_mock").add_callback(any_provider, is_optional=True, is_reusable=True)
    for variable in ("BKPER_TOKEN", "TYPESAFE_API_KEY", "CLOUDFLARE_API_TOKEN", "CLOUDFLARE_ACCOUNT_ID"):
        monkeypatch.setenv(variable, "set-for-the-docs")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "receipt.png").write_bytes(PNG)
    (tmp_path / "tickets.csv").write_text(
        "subject,body,sent,scan\nRefund,Charged twice,2026-01-02,receipt.png\nLate,,,\n"
    )
    namespace = {"__name__": __name__}
    for block in blocks(page):
        exec(compile(block, page.name, "exec"), namespace)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_recording_recipe_replays_without_the_key(server, tmp_path):
    recipe = blocks(ROOT / "docs" / "testing.md")[-1].replace('"typesafe",', f'"typesafe", url="{server.url}",')
    (tmp_path / "test_recipe.py").write_text(recipe)
    command = [sys.executable, "-m", "pytest", "-q"]
    recording = {**os.environ, "TYPESAFE_API_KEY": "the-real-key"}
    subprocess.run([*command, "--record-mode=once"], cwd=tmp_path, env=recording, check=True)
    subprocess.run(command, cwd=tmp_path, check=True)
    (cassette,) = tmp_path.glob("cassettes/*/*.yaml")
    assert "You have won" in cassette.read_text() and "the-real-key" not in cassette.read_text()
    assert server.states == ["You have won!"]


def test_the_migration_page_has_every_public_name_of_typesafe_sdk():
    page = (ROOT / "docs" / "from-typesafe-sdk.md").read_text(encoding="utf-8")
    names = set(typesafe_sdk.__all__)
    for name in typesafe_sdk.__all__:
        for base in getattr(getattr(typesafe_sdk, name), "__mro__", ()):
            if base.__module__.startswith("typesafe_sdk"):
                names.update(vars(base), vars(base).get("__annotations__", ()))
    missing = [name for name in names if not name.startswith(("_", "model_")) and not re.search(rf"\b{name}\b", page)]
    assert missing == []


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_every_name_that_a_page_mentions_exists(page):
    assert [
        name for name in re.findall(r"\bso\.([A-Za-z_]+)", page.read_text(encoding="utf-8")) if not hasattr(so, name)
    ] == []

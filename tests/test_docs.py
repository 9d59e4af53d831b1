"""Runs the Python blocks of the README and the docs. A page's blocks run in order, in one namespace."""

import json
import os
import re
import subprocess
import sys

import httpx
import pytest
from support import PNG, ROOT, YES, choice, reply, score, value

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page):
    return re.findall(r"^```python\n(.*?)^```", page.read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


def case(page):
    needs_models = any('provider="local"' in block for block in blocks(page))
    return pytest.param(page, id=page.name, marks=[pytest.mark.models] if needs_models else [])


def some_answer(question):
    kind, criteria = question["type"], list(question.get("criteria", ()))
    if kind == "choice":
        return choice(criteria[0], {label: int(label == criteria[0]) for label in criteria})
    if kind == "score":
        return score(0, [1] + [0] * (len(criteria) - 1))
    return YES if kind == "noul" else value(kind, {"text": "114", "number": 59.9, "date": "2026-04-01"}[kind])


def any_provider(request):
    questions = json.loads(request.content)["questions"]
    return httpx.Response(200, json=reply({name: some_answer(question) for name, question in questions.items()}))


@pytest.mark.parametrize("page", [case(page) for page in PAGES if blocks(page)])
def test_the_code_runs(page, request, tmp_path, monkeypatch):
    if not request.node.get_closest_marker("models"):
        request.getfixturevalue("httpx_mock").add_callback(any_provider, is_optional=True, is_reusable=True)
    monkeypatch.setenv("BKPER_TOKEN", "a-key-for-the-docs")
    monkeypatch.setenv("TYPESAFE_API_KEY", "a-key-for-the-docs")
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

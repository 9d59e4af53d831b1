"""Outside examples and recordings. They are not part of the project, so these tests skip where they are absent."""

import csv
import json

import pytest
from support import ROOT, URL, sent
from test_spec import follows

import systemone as so

CORPUS = ROOT.parent / "shared" / "corpus"
if not CORPUS.is_dir():
    pytest.skip("the outside corpus is not beside this checkout", allow_module_level=True)

EXAMPLES = list(csv.DictReader((CORPUS / "spec-examples" / "INDEX.tsv").read_text().splitlines(), delimiter="\t"))


def example(name):
    return json.loads((CORPUS / "spec-examples" / name).read_bytes())


def rows(name):
    return [json.loads(line) for line in (CORPUS / name).read_bytes().splitlines()]


@pytest.mark.parametrize("row", [row for row in EXAMPLES if row["request"] != "-"], ids=lambda row: row["file"])
def test_example_pairs(row):
    violations = so.validate(example(row["request"]), example(row["file"]))
    assert bool(violations) == (row["expect"] == "invalid"), violations


@pytest.mark.parametrize("row", EXAMPLES, ids=lambda row: row["file"])
def test_our_schema_agrees_with_the_examples(row):
    schema = {"request": "Request", "response": "Response", "error": "ErrorResponse"}[row["file"].split(".")[-2]]
    assert follows(schema, example(row["file"])) != row["rule_broken"].startswith("schema")


@pytest.mark.parametrize("row", [row for row in rows("traffic.jsonl") if "questions" in row["request"]])
def test_standard_recordings_replay(make_client, httpx_mock, row):
    request = row["request"]
    httpx_mock.add_response(json=row["response"].get("result", row["response"]))
    response = make_client(url=URL, model=request["model"]).ask(request["state"], request["questions"])
    assert list(response) == list(request["questions"])
    assert sent(httpx_mock) == request

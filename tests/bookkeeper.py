"""A mock of each extraction provider. It refuses what the vendor's schema does, and knows the document."""

import json
import re

import httpx
from spec import follows
from support import choice, listing, reply, value

DECISIONS = {"noul", "choice", "score"}
VALUES = {"text", "number", "date", "time", "datetime", "duration"}
CLAIRIC_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_.\-]{0,63}")
CLEF_NAME = re.compile(r"[A-Za-z0-9_.\-]{1,100}")
CLAIRIC_KEYS = {
    "text": set(),
    "number": {"unit", "integer", "decimals"},
    "boolean": {"nullable"},
    "enum": {"nullable", "enum"},
    "list": {"items", "decimals"},
    "duration": {"unit", "integer", "decimals", "null_threshold"},
} | {kind: {"null_threshold"} for kind in ("date", "time", "datetime")}


def check_clairic_fields(fields, types):
    for name, field in fields.items():
        assert CLAIRIC_NAME.fullmatch(name) and field["type"] in types
        assert field.keys() <= {"type", "instructions", *CLAIRIC_KEYS[field["type"]]}
        assert isinstance(field.get("instructions", ""), str)
        if isinstance(field.get("items"), dict):
            assert "enum" in types
            check_clairic_fields(field["items"]["properties"], {"text", "number", "boolean", "enum"})


def check_request(provider, path, body):
    asset_types = {asset["type"] for asset in body.get("assets", {}).values()}
    if "fields" in body:
        assert isinstance(body["state"], str) and "clairic" in body["model"]
        assert path.endswith("/alpha/extractions" if provider == "openrouter" else "clairic")
        check_clairic_fields(body["fields"], {*VALUES, "list"} if provider == "openrouter" else CLAIRIC_KEYS)
        return
    types = {question["type"] for question in body["questions"].values()}
    if provider == "cloudflare":
        assert types <= DECISIONS and "documents" not in body and len(body["questions"]) <= 64
        assert all(map(CLEF_NAME.fullmatch, body["questions"]))
        return
    assert follows("Request", body)
    if provider != "open-systemone":
        assert asset_types <= {"image"}
        assert types <= ({*VALUES, "list"} if body["model"] == "clairic" else DECISIONS)


class Document:
    """`facts` has the answers by the last part of a question. Each of `rows` is a line, with its own facts."""

    def __init__(self, head, facts, rows=None):
        self.facts, self.rows = facts, rows or {}
        self.text = "\n".join([head, *self.rows])


class Bookkeeper:
    def __init__(self, provider, document):
        self.provider, self.document, self.requests = provider, document, []
        self.is_shifted = False  # whether it reads each field from the first row

    def __call__(self, request):
        body = json.loads(request.content)
        self.requests.append(body)
        check_request(self.provider, request.url.path, body)
        text = body["state"] if isinstance(body["state"], str) else ""
        is_scan = any(body.get(key) for key in ("assets", "images", "documents"))
        questions = body.get("questions") or body["fields"]
        answers = {name: self._answer(question, None if is_scan else text) for name, question in questions.items()}
        if "fields" in body and self.provider == "cloudflare":
            for answer in answers.values():
                if answer["type"] not in ("date", "time", "datetime"):
                    answer.pop("guess", None)
                    answer |= {"valid": True, "complete": True}
        result = reply(answers)
        return httpx.Response(
            200, json={"result": result, "success": True} if self.provider == "cloudflare" else result
        )

    def _rows_in(self, text):
        return {line: facts for line, facts in self.document.rows.items() if text is None or line in text}

    def _answer(self, question, text):
        kind, asked, facts, start = question["type"], question["instructions"], self.document.facts, 0
        if quoted := re.match(r'In the row (".*")', asked):
            line = next(iter(self.document.rows)) if self.is_shifted else json.loads(quoted[1])
            facts, start = self.document.rows[line], text.index(line) if text else 0
        if asked.startswith("List each heading"):
            return listing([], spans=[])
        if kind == "list" and question["items"] == "text":
            lines = list(self._rows_in(text))
            return listing(lines, spans=[self._span(line, text) for line in lines])
        if kind == "list":
            rows = self._rows_in(text)
            cells = [{name: row[name] for name in question["items"]["properties"]} for row in rows.values()]
            spans = [
                {name: self._span(cell, text, text and text.index(line)) for name, cell in row.items()}
                for line, row in zip(rows, cells, strict=True)
            ]
            return {"type": "list", "value": cells, "property_spans": spans, "confidence": 0.9}
        fact = facts.get(asked.partition("\n")[0].rpartition(": ")[2])
        if kind in ("boolean", "enum"):
            return {"type": kind, "value": fact, "confidence": 0.8}
        if kind == "noul":
            return {"type": "noul", "noul": 0.9 if fact else 0.1}
        if kind == "choice":
            options = list(question["criteria"])
            is_said = text is None or quoted or str(fact).lower() in text.lower()
            chosen = fact if fact is not None and is_said else options[-1]
            return choice(chosen, {option: float(option == chosen) for option in options})
        span = self._span(fact, text, start)
        if fact is None or (text and not span):
            return value(kind, None)
        return value(kind, fact, guess=fact, span=span)

    @staticmethod
    def _span(fact, text, start=0):
        at = text.find(str(fact), start) if text and fact is not None else -1
        return None if at < 0 else [at, at + len(str(fact))]

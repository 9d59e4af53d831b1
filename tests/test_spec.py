"""The OpenAPI document is valid, and the SDK's requests follow it."""

import jsonschema
import openapi_spec_validator
import pytest
import yaml
from support import PNG, ROOT, sent
from test_answers import CASES

import systemone as so

SPEC = yaml.safe_load((ROOT / "openapi" / "systemone.yaml").read_text())


def follows(schema, data):
    document = {"$ref": f"#/components/schemas/{schema}", "components": SPEC["components"]}
    return jsonschema.Draft202012Validator(document, format_checker=jsonschema.FormatChecker()).is_valid(data)


def test_the_document_is_valid_openapi():
    assert list(openapi_spec_validator.OpenAPIV31SpecValidator(SPEC).iter_errors()) == []


def test_a_request_with_every_type_follows_the_schema(client, httpx_mock):
    httpx_mock.add_response(status_code=400)
    questions = {f"q{index}": question for index, (question, _, _) in enumerate(CASES)}
    with pytest.raises(so.InvalidRequestError):
        client.ask([so.Image(PNG), so.File(b"%PDF-1")], questions, reference_date="2026-01-01")
    assert follows("Request", sent(httpx_mock))
    assert not follows("Request", {**sent(httpx_mock), "assets": {}})

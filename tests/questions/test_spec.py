"""The OpenAPI document is valid, and the SDK's requests follow it."""

import openapi_spec_validator
import pytest
from samples import CASES
from spec import SPEC, follows
from support import PNG, sent

import systemone as so


def test_the_document_is_valid_openapi():
    assert list(openapi_spec_validator.OpenAPIV31SpecValidator(SPEC).iter_errors()) == []


def test_a_request_with_every_type_follows_the_schema(client, httpx_mock):
    httpx_mock.add_response(status_code=400)
    questions = {f"q{index}": question for index, (question, _, _) in enumerate(CASES)}
    with pytest.raises(so.InvalidRequestError):
        client.ask([so.Image(PNG), so.File(b"%PDF-1")], questions, reference_date="2026-01-01")
    assert follows("Request", sent(httpx_mock))
    assert not follows("Request", {**sent(httpx_mock), "assets": {}})

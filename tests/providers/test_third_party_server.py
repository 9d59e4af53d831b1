"""Against jevcompat's mock server, which another project wrote, with each of its faults."""

import contextlib
import threading

import pytest
from jevcompat import mock

import systemone as so

STATE = "I was charged twice."
QUESTIONS = {
    "wants.refund": so.Noul("Is a refund wanted?", {"true": "Asks for money back"}),
    "team": so.Choice("Which team?", {"Facturación": "Money", "Shipping": None, "Sales": None}),
    "anger": so.Score("How angry?", ["calm", "annoyed", "furious"]),
}
WRONG_ANSWERS = """xssi-200 first-question-only nfd-keys extra-answer boolean-type noul-range choice-no-confidence
choice-key-case choice-second choice-sum score-keys-1-based score-sum confidence-over""".split()  # noqa: SIM905
ERRORS = {
    **dict.fromkeys(WRONG_ANSWERS, so.InvalidResponseError),
    **dict.fromkeys(["wrong-route", "reject-jev-latest"], so.NotFoundError),
    **dict.fromkeys(["strict-ids", "noul-two-sided", "no-null-description"], so.InvalidRequestError),
    "auth-x-api-key": so.AuthenticationError,
}
NOTES = {
    "no-usage": "usage",
    "score-no-legend": "legend",
    "legend-1-based": "legend",
    "score-argmax": "score-mean",
}


@contextlib.contextmanager
def serving(config):
    with mock.make_server(config, "127.0.0.1", 0) as server:
        threading.Thread(target=server.serve_forever, args=(0.005,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}"
        finally:
            server.shutdown()


@pytest.mark.parametrize("fault", [None, *mock.FAULTS])
def test_each_fault_gives_the_servers_answer_or_a_typed_error(connect, fault):
    config = mock.MockConfig(key="test-key", faults=frozenset([fault] if fault else []))
    with serving(config) as url:
        client = connect("typesafe", base_url=url, api_key="test-key")
        if fault in ERRORS:
            with pytest.raises(ERRORS[fault]):
                client.ask(STATE, QUESTIONS)
            return
        response = client.ask(STATE, QUESTIONS)
    wire = {name: question.to_dict() for name, question in QUESTIONS.items()}
    given = mock.respond(config, {"model": "jev-latest", "state": STATE, "questions": wire})["answers"]
    assert response["wants.refund"].noul == given["wants.refund"]["noul"]
    assert (response["team"].value, response["anger"].value) == (given["team"]["choice"], given["anger"]["score"])
    assert [violation.rule for violation in response.violations] == ([NOTES[fault]] if fault in NOTES else [])


@pytest.mark.parametrize(
    "fault", [None, "text-errors", "auth-plain", "auth-invalid-403-text", "error-flat", "validation-400"]
)
def test_its_refusals_are_typed(connect, fault):
    with serving(mock.MockConfig(key="test-key", faults=frozenset([fault] if fault else []))) as url:
        client = connect(base_url=url, api_key="test-key", model="jev-latest")
        assert "jev-latest" in [model.name for model in client.models()]
        with pytest.raises((so.AuthenticationError, so.PermissionDeniedError)):
            client.with_options(api_key="wrong").ask(STATE, QUESTIONS)
        with pytest.raises(so.InvalidRequestError):
            client.ask(STATE, {"order": so.Text()})
        with pytest.raises((so.InvalidRequestError, so.NotFoundError), match="no-such-model"):
            client.ask(STATE, QUESTIONS, model="no-such-model")

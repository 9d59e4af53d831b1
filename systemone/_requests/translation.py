"""One request in its provider's dialect: the bytes that go out, and the reading of what comes back."""

import dataclasses
import re
from collections.abc import Mapping

from systemone._dialects.models import facts_of
from systemone._dialects.standard import Dialect
from systemone._dialects.writing import as_text, unsupported
from systemone._json import JsonObject, is_cut_off, loads, loads_without_amounts
from systemone._protocol.costs import with_whole_cost
from systemone._protocol.envelopes import ErrorDetail
from systemone._protocol.failures import failure
from systemone._protocol.names import plain_names, with_short_options, with_whole_options
from systemone._protocol.placeholders import placeholders_among
from systemone._protocol.reading import Reading, read, rejection
from systemone._protocol.request import Request
from systemone._questions.check import question_at
from systemone._settings.settings import Settings
from systemone._transport.messages import HttpReply
from systemone._transport.secrets import BLANK, echoed, redact
from systemone.errors import APIConnectionError, InvalidResponseError, SystemOneError, UnsupportedQuestionTypeError

MODEL_BEHIND = "x-litellm-model-name"  # the header in which that gateway names the model behind an alias

# A dialect may take its provider's shapes for granted. These say that a reply had another.
_MISSHAPEN = (LookupError, TypeError, AttributeError, ValueError)

_WORD = r"[\u3040-\u9fff]{1,4}|[^\W\u3040-\u9fff]+"  # Chinese and Japanese have no spaces
_LEAST_TOKENS_A_WORD = 0.8
_FEWEST_TOKENS_OF_A_CUT = 256  # no server cuts earlier, so a smaller count is of something else


class Translation:
    """Encodes one request in its provider's dialect, and reads the reply."""

    def __init__(self, settings: Settings, request: Request) -> None:
        self._settings = settings
        dialect = settings.address.provider.dialect
        self._dialect = dialect
        self._asked = request.asked
        self._names_by_alias: dict[str, str] = {}
        self._has_amounts = False
        needs_aliases = False
        for name, question in request.asked.questions.items():
            if not dialect.carries(question.type, request.model):
                raise _not_carried(name, question.type, request.model, settings.address.provider.name)
            if question.type not in ("noul", "choice", "score"):
                self._has_amounts = True
            if not dialect._takes_name(name, request):
                needs_aliases = True
        if needs_aliases:
            aliases = plain_names(request.questions, lambda name: dialect._takes_name(name, request))
            self._names_by_alias = {alias: name for name, alias in aliases.items()}
            request = dataclasses.replace(request, asked=request.asked.renamed(aliases))
        self._labels_by_alias: dict[str, dict[str, str]] = {}
        longest = facts_of(request.model).longest_option
        if longest:
            shortened, self._labels_by_alias = with_short_options(request.asked, longest)
            request = dataclasses.replace(request, asked=shortened)
        request = _with_heeded_date(request, dialect)
        self.request = request
        self.payload = dialect.encode(request)
        self.url = dialect.url(settings.address.url, request)

    def read(self, reply: HttpReply, *, cached: bool) -> tuple[Reading, SystemOneError | None]:
        """Return what a reply says, and the error if that is not to be trusted. One with no answers raises."""
        if not 200 <= reply.status < 300:
            raise self._error_for(reply)
        secrets = self._secrets_to_blank(reply)
        parse = loads if self._has_amounts else loads_without_amounts
        body = redact(parse(reply.body), secrets)
        data = self._decode(body)
        if not isinstance(data, dict) or "answers" not in data:
            if reply.status == 200 and is_cut_off(reply.body):
                raise APIConnectionError("HTTP 200, but the reply is empty or was cut off. Try again.", body=body)
            raise self._error_for(reply)
        data = self._completed(data, reply)
        reading = read(data, self._asked, self.payload.text, self._dialect.repair)
        reading.body = body
        if self.request.assets:
            reading.violations += placeholders_among(reading, self._asked, self.request.assets)
        error = rejection(reading, data, self._asked, self._settings.validation)
        may_be_blanked = bool(secrets)
        if cached and not secrets:
            # A stored reply was blanked before it was stored. The mark proves nothing if the request has it too.
            may_be_blanked = BLANK.encode() not in self.payload.body
        if error is None and may_be_blanked:
            error = _blanked_answer(reading)
        if error is not None:
            error.body = body
        return reading, error

    def _error_for(self, reply: HttpReply) -> SystemOneError:
        return error_for(reply, self._dialect, self.url, self.request, self._names_by_alias)

    def _secrets_to_blank(self, reply: HttpReply) -> set[str]:
        secrets = echoed(reply.secrets, reply.body)
        if not secrets:
            return set()
        # One that is also in the state is the caller's own data, and blanking it would spoil the answers.
        return set(secrets) - set(echoed(secrets, self.payload.body))

    def _decode(self, body: object) -> object:
        try:
            return self._dialect.decode(body, self.request)
        except _MISSHAPEN:
            return None

    def _completed(self, data: JsonObject, reply: HttpReply) -> JsonObject:
        """Put the caller's own names back, and add what the server left unsaid."""
        if self._labels_by_alias and isinstance(data["answers"], dict):
            data = {**data, "answers": with_whole_options(data["answers"], self._labels_by_alias)}
        if self._names_by_alias and isinstance(data["answers"], dict):
            answers = {self._names_by_alias.get(name, name): answer for name, answer in data["answers"].items()}
            data = {**data, "answers": answers}
        text = self.payload.text
        state_was_rewritten = text is not None and text is not self.request.state
        if state_was_rewritten and data.get("state_text") is None:
            data = {**data, "state_text": text}  # spans count into what was sent
        data = with_whole_cost(data, reply.headers)
        if self._was_cut(data, reply):
            return {**data, "truncated": True}
        return data

    def _was_cut(self, data: JsonObject, reply: HttpReply) -> bool:
        """Return whether the state was cut, though `truncated` does not say so."""
        usage = data.get("usage")
        if not isinstance(usage, dict):
            return False
        if usage.get("truncated") is True or usage.get("state_tokens_dropped"):
            return True
        input_tokens = usage.get("input_tokens")
        behind_an_alias = reply.headers.get(MODEL_BEHIND, "")
        for model in {self.request.model, str(data.get("model")), behind_an_alias}:
            if model and input_tokens in self._settings.cuts_of(model):
                return True
            may_be_cut_in_silence = facts_of(model).may_read_only_the_start and data.get("truncated") is None
            if may_be_cut_in_silence and self._is_far_below_its_words(input_tokens):
                return True
        return False

    def _is_far_below_its_words(self, tokens: object) -> bool:
        """A text has at least as many tokens as words, so a count far below that is of a part of it."""
        if not isinstance(tokens, int) or tokens < _FEWEST_TOKENS_OF_A_CUT:
            return False
        words = re.findall(_WORD, as_text(self.request.state))
        return tokens < _LEAST_TOKENS_A_WORD * len(words)


def error_for(
    reply: HttpReply, dialect: Dialect, url: str, request: Request | None, names_by_alias: Mapping[str, str]
) -> SystemOneError:
    """Return the error for a reply that does not have what was asked for."""
    body = redact(loads(reply.body), reply.secrets)
    try:
        detail = dialect.read_error(reply.status, body, request)
        kind = dialect.classify(detail) if detail.status < 500 else None
    except _MISSHAPEN:
        detail = ErrorDetail(reply.status)
        kind = None
    question = question_at(detail.param, "questions", request.questions if request else ())
    if detail.param and question and question in names_by_alias:
        detail.param = detail.param.replace(f"questions.{question}", f"questions.{names_by_alias[question]}", 1)
        question = names_by_alias[question]
    error = failure(detail, kind, reply, body, url, request.model if request else None)
    error.question = question
    return error


def _not_carried(name: str, question_type: str, model: str, provider: str) -> UnsupportedQuestionTypeError:
    return UnsupportedQuestionTypeError(
        f"questions.{name}: {model} on {provider} cannot be asked the type {question_type}. Use another provider.",
        code="unsupported_question_type",
        param=f"questions.{name}.type",
        question=name,
    )


def _with_heeded_date(request: Request, dialect: Dialect) -> Request:
    """Drop a reference date that the model would not heed, or refuse it if it was meant for decisions."""
    if request.reference_date is None:
        return request
    if dialect.dates_decisions or "extraction" in request.asked.by_family:
        return request
    if request.date_is_for_decisions:
        raise unsupported("reference_date", "decision models ignore it, or reject it. Put the date in the state.")
    return dataclasses.replace(request, reference_date=None)


def _blanked_answer(reading: Reading) -> SystemOneError | None:
    for name, answer in reading.answers.items():
        if BLANK in str(answer.value):
            message = f"The answer to {name!r} repeats a credential of the request. Report it to the provider."
            return InvalidResponseError(message, question=name, usage=reading.usage)
    return None

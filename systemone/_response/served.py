"""A response as a pydantic type. It shows the answers and who gave them, and no raw bodies, headers or state."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NotRequired, TypeAlias, Union, get_args

from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema

from systemone._json import JsonObject
from systemone._questions.serialising import ANSWER_CLASSES, record_type, schema_for
from systemone._questions.sets import compile_questions, declared_class
from systemone._response.origin import Origin
from systemone._response.replies import Finding, Record, Reply, Result, Usage

if TYPE_CHECKING:
    from systemone._response.response import Response

_USAGE = record_type("Usage", {"input_tokens": int | None, "output_tokens": int | None, "cost": float | None})
_SOURCE = record_type("AnsweredBy", {"provider": str | None, "model": str | None})
_ORIGIN: TypeAlias = dict[str, str | bool | int | None]


def response_schema(kind: type[Response[Any]], annotation: object, handler: GetCoreSchemaHandler) -> CoreSchema:
    declared = declared_class(next(iter(get_args(annotation)), None))
    any_answer: Any = Union[ANSWER_CLASSES]  # noqa: UP007 - `|` cannot take a tuple
    fields = {
        "answers": declared or dict[str, any_answer],
        "answered_by": dict[str, _SOURCE],  # type: ignore[valid-type]
        "origins": NotRequired[dict[str, _ORIGIN]],
        "failed": NotRequired[bool],
        "model": str | None,
        "request_id": str | None,
        "usage": _USAGE,
        "truncated": bool | None,
    }

    def build(given: JsonObject) -> Response[Any]:
        if declared is None:
            raise ValueError("a Response can be read back only with its questions, as in so.Response[Ticket]")
        return kind(
            compile_questions(declared), _result(given), declared, Record(None, None, given.get("failed", False))
        )

    def show(response: Response[Any]) -> JsonObject:
        replies = {name: response.reply_for(name) for name in response}
        usage = response.usage
        shown: JsonObject = {
            "answers": response.answers if declared else {name: response[name] for name in response},
            "answered_by": {name: {"provider": r.provider, "model": r.model} for name, r in replies.items()},
            "origins": {name: origin.to_dict() for name, origin in response._origins.items()},
            "model": response.model,
            "request_id": response.request_id,
            "usage": {
                "input_tokens": usage.input_tokens,
                "output_tokens": usage.output_tokens,
                "cost": usage.cost,
            },
            "truncated": response.truncated,
        }
        if response._record.has_failed:
            shown["failed"] = True
        return shown

    prefix = declared.__name__ if declared else ""
    return schema_for(kind, record_type(f"{prefix}Response", fields), build, show, handler)


def _result(given: JsonObject) -> Result:
    """Rebuild a result with one reply for each model, of which the first has all the usage."""
    usage = Usage(**given["usage"])
    request_id = given["request_id"]
    truncated = given["truncated"]
    answers = vars(given["answers"])
    if given["answered_by"].keys() != answers.keys():
        raise ValueError("answered_by must have each question's name")
    sources = {name: (who["provider"], who["model"]) for name, who in given["answered_by"].items()}
    replies: dict[tuple[str | None, str | None], Reply] = {}
    distinct = list(dict.fromkeys(sources.values()))
    # A response's `model` is that of its first reply, so that model goes first.
    distinct.sort(key=lambda source: source[1] != given["model"])
    for provider, model in distinct:
        if replies:
            usage = Usage(0, 0)
            request_id = None
        replies[provider, model] = Reply(model, usage, request_id, truncated, None, None, provider=provider)
    findings = {}
    for name, answer in answers.items():
        reply = replies[sources[name]]
        findings[name] = Finding(answer, answer.raw, reply, None, truncated, _origin_in(given, name, reply))
    return Result(findings, list(replies.values()), [])


def _origin_in(given: JsonObject, name: str, reply: Reply) -> Origin:
    if "origins" not in given:  # as 0.3.0 served it
        return Origin.from_older_release(
            provider=reply.provider, model=reply.model, wording="", truncated=bool(reply.truncated)
        )
    return Origin.from_dict(given["origins"].get(name))

"""Bkper: a gateway to Jev, Clef and Clairic."""

from typing import Any

from systemone._json import JsonObject
from systemone.protocol.limits import Limits
from systemone.protocol.request import Request
from systemone.providers.clairic import is_generated, read_generated, restore_repeats, standard_reply
from systemone.providers.clef import clef_limits
from systemone.providers.gateway import Gateway
from systemone.questions.base import Question
from systemone.violations import Check


class Bkper(Gateway):
    def decode(self, body: Any, request: Request) -> Any:
        return standard_reply(body)

    def repair(self, question: Question[Any], answer: JsonObject, check: Check) -> JsonObject:
        if is_generated(answer):
            return read_generated(question, answer, check)
        return restore_repeats(question, answer, check)  # of Clairic's quirks, the one that Bkper may pass on

    def limits(self, model: str) -> Limits:
        return clef_limits(model)

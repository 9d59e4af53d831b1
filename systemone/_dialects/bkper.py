"""Bkper: a gateway to Jev, Clef and Clairic."""

from typing import Any

from systemone._dialects.clairic import is_generated, read_generated, restore_repeats, standard_reply
from systemone._dialects.standard import Gateway
from systemone._json import JsonObject
from systemone._protocol.request import Request
from systemone._questions.base import Question
from systemone._questions.check import Check


class Bkper(Gateway):
    _may_be_self_hosted = False

    def decode(self, body: Any, request: Request) -> Any:
        return standard_reply(body)

    def repair(self, question: Question[Any], answer: JsonObject, check: Check) -> JsonObject:
        if is_generated(answer):
            return read_generated(question, answer, check)
        return restore_repeats(question, answer, check)  # of Clairic's quirks, the one that Bkper may pass on

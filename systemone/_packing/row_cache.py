"""Keeps each packed row by itself, so that it is found again however the rows fall into packs."""

import math
import os
from collections.abc import Sequence

from systemone._cache.scoped import ScopedCache
from systemone._calls.asker import Context
from systemone._json import JsonObject, dumps, finite, loads
from systemone._packing.bundle import Member
from systemone._protocol.reading import read, rejection
from systemone._protocol.request import merged_body
from systemone._requests.endpoint import result_of
from systemone._response.replies import Reply, Result, Usage
from systemone._settings.settings import Settings
from systemone._stores.base import CacheSlot, Entry, new_entry

_UNSPENT = Usage().unspent()


class RowCache:
    """Looks up and stores a packed run's answers, one entry for each row.

    It does not trust what a run with a smaller check has kept.
    """

    def __init__(self, scoped_cache: ScopedCache, settings: Settings, model: str, least_check: int) -> None:
        self._scoped_cache = scoped_cache
        self._settings = settings
        self._model = model
        self._least_check = least_check
        self._mark = f"run-{os.urandom(8).hex()}"  # one more owner of its entries, so that no keys need be remembered
        self._has_kept = False

    async def find(self, items: Sequence[Member], context: Context) -> list[Result | None]:
        entries = await self._scoped_cache.find(self._slots(items), context)
        results: list[Result | None] = []
        for entry, item in zip(entries, items, strict=True):
            if entry is None:
                results.append(None)
            else:
                results.append(self._recalled(entry, item))
        return results

    async def keep(self, items: Sequence[Member], context: Context, checked: int, asked_to_check: int) -> None:
        """Store the rows' packed answers, with the size of the check that they passed.

        A small evaluation has `checked` fewer rows than it was asked to, so its rows do not count as checked.
        """
        is_checked = 0 < asked_to_check == checked
        entries = {}
        for slot, item in zip(self._slots(items), items, strict=True):
            assert item.packed is not None
            if all(violation.severity == "note" for violation in item.packed.violations):
                reply = item.packed.replies[0]
                answers = {name: finding.wire for name, finding in item.packed.findings.items()}
                data: JsonObject = {"model": reply.model, "pack": reply.pack, "checked": is_checked, "check": checked}
                data["answers"] = answers
                if reply._behind:
                    data["behind"] = reply._behind
                body = _encoded(data)
                entries[CacheSlot(slot.key, f"{slot.owner} {self._mark}")] = new_entry(reply.request_id, body)
        if entries:
            self._has_kept = True
            await self._scoped_cache.keep(entries, context)

    async def withdraw(self, context: Context) -> bool:
        """Remove all that this run has kept. Return whether that could be done."""
        if not self._has_kept:
            return True
        return await self._scoped_cache.remove(self._mark, context)

    def _slots(self, items: Sequence[Member]) -> list[CacheSlot]:
        slots = []
        if items:
            inputs = items[0].subject.state.inputs
            extra_body = merged_body(self._settings.extra_body, inputs.extra_body)
            head = dumps(["packed", self._model, inputs.reference_date, extra_body]).encode()
            for item in items:
                body = b"\n".join((head, item.subject.questions.json.encode(), item.state_json))
                slots.append(self._scoped_cache.slot_for(self._settings.address.url, body))
        return slots

    def _recalled(self, entry: Entry, item: Member) -> Result | None:
        data = loads(entry.body)
        if not isinstance(data, dict) or "answers" not in data or not isinstance(data.get("pack"), int):
            return None
        rows_checked = 0
        if data.get("checked"):
            rows_checked = data.get("check", math.inf)  # an entry from 0.3.0 does not say how many
        if not isinstance(rows_checked, int | float) or rows_checked < self._least_check:
            return None
        data |= {"model": data.get("model") or "", "usage": {"input_tokens": 0, "output_tokens": 0}}
        questions = item.subject.questions
        reading = read(data, questions, None)
        if rejection(reading, data, questions, self._settings.validation) is not None:
            return None
        reply = Reply(
            reading.model or None,
            _UNSPENT,
            entry.request_id,
            truncated=None,
            state_text=None,
            _body=None,
            cached=True,
            provider=self._settings.address.provider.name,
            pack=data["pack"],
            _asked_for=self._model,
            _behind=str(data.get("behind", "")),
        )
        return result_of(reading, reply)


def _encoded(data: object) -> bytes:
    try:
        return dumps(data).encode(errors="replace")
    except ValueError:  # a field of the server's own is NaN
        return dumps(finite(data)).encode(errors="replace")

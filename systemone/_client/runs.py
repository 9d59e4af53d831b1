"""Sets up the runs behind `map`, `annotate` and `evaluate`."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Callable, Hashable, Mapping, Sized
from typing import TYPE_CHECKING, Any, TypeVar

from systemone._bulk.includes import checked_includes
from systemone._bulk.progress import Progress
from systemone._bulk.rows import Items, Recipe
from systemone._bulk.run import Rows, Run, RunSettings
from systemone._calls.settings import count, positive
from systemone._client.options import CallOptions, FrameOptions, RunOptions, RunQuestions
from systemone._content.encoding import Content
from systemone._extras import import_extra
from systemone._protocol.request import Inputs

if TYPE_CHECKING:  # tables need the extra `frames`
    from systemone._bulk.frames import Table, TableOptions
    from systemone._client.base import BaseClient
    from systemone._evaluation.report import Report

T = TypeVar("T")


class Runner:
    def __init__(self, client: BaseClient[Any, Any, Any, Any], call: CallOptions, options: RunOptions) -> None:
        self._client, self._call, self._options = client, call, options
        self._route = client._route_for(call)
        self._plan = self._route.plan(call.windows)

    def map(self, items: object, questions: RunQuestions, state: Callable[[Any], Content] | None) -> Run:
        return self._start(items, Items(self._recipe(questions, state)))

    async def annotate(self, frame: object, options: FrameOptions) -> Any:
        table: Table = import_extra("systemone._bulk.frames", "frames").Table(frame, self._for_table(options))
        return await self._fill(table, table.result)

    async def evaluate(self, frame: object, options: FrameOptions, labels: Mapping[str, Hashable]) -> Report:
        table = import_extra("systemone._evaluation.scoring", "frames").LabelledTable(
            frame, self._for_table(options), labels
        )
        if self._route.settings.cache is not None or self._route.partners:
            self._plan.caller = dataclasses.replace(self._plan.caller, answering_now={})
        report: Report = await self._fill(table, table.report)
        return report

    def _recipe(self, questions: RunQuestions, state: Callable[[Any], object] | None) -> Recipe:
        call = self._call
        if callable(call.reference_date):
            return Recipe(state, questions, call.reference_date, Inputs(None, call.assets, call.extra_body))
        return Recipe(state, questions, None, call.inputs())

    def _for_table(self, options: FrameOptions) -> TableOptions:
        from systemone._bulk.frames import TableOptions

        include = checked_includes(options.include)
        if self._call.windows is not None:  # so that windows which disagree are not passed over
            include += ("notes",)
        if self._route.partners:
            include += ("answered_by",)
        make_recipe = functools.partial(self._recipe, options.questions)
        return TableOptions(options.state, make_recipe, options.prefix, include, self._plan.allow_truncation)

    def _start(self, items: object, rows: Rows) -> Run:
        route, options = self._route, self._options
        uncached = route.settings.changed(cache=None, retries=route.settings.retries._persistent())
        settings = RunSettings(
            self._client._runtime,
            self._plan,
            lambda: route.changed(uncached, cache=None).plan(self._call.windows),
            min(count(options.concurrency, "concurrency"), route.scheduler.get().max_concurrency),
            None if options.rate is None else positive(options.rate, "rate"),
            options.context,
            has_cache=route.settings.cache is not None,
        )
        workers = self._client._workers(items)
        bar = None
        if options.progress:
            bar = Progress(len(items) if isinstance(items, Sized) else None)
        return Run(items, rows, settings, workers, bar)

    async def _fill(self, table: Table, result: Callable[[], T]) -> T:
        run = self._start(table.positions, table)
        try:
            while await run.next() is not None:
                pass
            return result()
        except BaseException as error:
            # Built on demand, so that the rows are safe even if a second Ctrl-C stops the frame being built now.
            partial = functools.cache(table.result)
            if table.has_answers or self._client._partial is None:
                self._client._partial = partial
                error.add_note("The rows that had finished are in client.partial.")
            run.close()
            vars(error)["partial"] = partial()
            raise

"""Sets up the runs behind `map`, `annotate` and `evaluate`."""

from __future__ import annotations

import functools
import random
from collections.abc import Callable, Hashable, Mapping, Sequence, Sized
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from systemone._cache.current import CurrentModels
from systemone._client.options import CallOptions, FrameOptions, RunOptions, RunQuestions
from systemone._client.routes import Backup, Route
from systemone._content.encoding import Content
from systemone._extras import needs_extra
from systemone._packing.bundle import refusal_to_pack
from systemone._packing.pack import Pack
from systemone._packing.packer import PackSettings
from systemone._packing.run import PackedRun
from systemone._protocol.request import Inputs, model_for
from systemone._runs.includes import checked_includes
from systemone._runs.progress import Progress
from systemone._runs.rows import Items, Recipe
from systemone._runs.run import Rows, Run, RunSettings
from systemone._runs.workers import Workers
from systemone._runtime.base import Runtime
from systemone._settings.settings import count, positive
from systemone.errors import invalid

if TYPE_CHECKING:  # tables need the extra `frames`
    from systemone._evaluation.report import Report
    from systemone._runs.frames import Table, TableOptions

T = TypeVar("T")


class RunningClient(NamedTuple):
    """What a run needs of its client."""

    route: Route
    runtime: Runtime
    workers_for: Callable[[object], Workers]  # given the run's items
    keep_partial: Callable[[Callable[[], object], bool], bool]  # see `BaseClient._keep_partial`


class Runner:
    def __init__(self, client: RunningClient, call: CallOptions, options: RunOptions) -> None:
        self._client = client
        self._call = call
        self._options = options
        self._route = client.route
        self._current = CurrentModels() if options.is_measured else None
        self._plan = self._route.plan(call.windows, self._current)
        self._packing = None if options.pack is None else self._pack_settings(options.pack)

    def map(self, items: object, questions: RunQuestions, state: Callable[[Any], Content] | None) -> Run:
        return self._start(items, Items(self._recipe(questions, state)))

    async def annotate(self, frame: object, options: FrameOptions) -> Any:
        with needs_extra("frames"):
            from systemone._runs.frames import Table
        table = Table(frame, self._for_table(options))
        return await self._fill(table, table.finish)

    async def evaluate(
        self, frame: object, options: FrameOptions, labels: Mapping[str, Hashable], match: object
    ) -> Report:
        with needs_extra("frames"):
            from systemone._evaluation.labelled_table import LabelledTable
        table = LabelledTable(frame, self._for_table(options), labels, match)
        report: Report = await self._fill(table, table.report)
        return report

    def _recipe(self, questions: RunQuestions, state: Callable[[Any], object] | None) -> Recipe:
        call = self._call
        if callable(call.reference_date):
            return Recipe(state, questions, call.reference_date, Inputs(None, call.assets, call.extra_body))
        recipe = Recipe(state, questions, None, call.inputs())
        if self._packing is not None and recipe.fixed_questions is not None:
            refusal = refusal_to_pack(recipe.fixed_questions.questions)
            if refusal is not None:
                raise refusal
        return recipe

    def _pack_settings(self, given: int | Pack) -> PackSettings:
        call = self._call
        route = self._route
        if call.assets is not None or call.windows is not None or callable(call.reference_date):
            raise invalid("pack", "cannot be used with assets=, windows= or a reference_date for each row.")
        model = model_for(route.settings.model, "decision")
        first = Route(route.settings, route.scheduler)
        for_packs = first.changed(first.settings.changed(cache=None, allow_truncation=False)).plan()
        backup = next((partner for partner in route.partners if isinstance(partner, Backup)), None)
        seconds_before_backup = None
        if backup is not None:
            seconds_before_backup = min(backup.after or for_packs.timeout / 2, for_packs.timeout)
        pack = given if isinstance(given, Pack) else Pack(given)
        checked = CurrentModels()
        return PackSettings(
            pack=pack,
            first=route.settings,
            model=model,
            for_packs=for_packs,
            for_checks=first.plan(current=checked),
            current=checked.behind(route.settings, model),
            with_first=functools.partial(route.asker, self._current),
            seconds_before_backup=seconds_before_backup,
            is_measured=self._options.is_measured,
        )

    def _for_table(self, options: FrameOptions) -> TableOptions:
        from systemone._runs.frames import TableOptions

        include = checked_includes(options.include)
        if self._call.windows is not None:  # so that windows which disagree are not passed over
            include += ("notes",)
        if self._route.partners:
            include += ("answered_by",)
        make_recipe = functools.partial(self._recipe, options.questions)
        return TableOptions(options.state, make_recipe, options.prefix, include, self._plan.allow_truncation)

    def _start(self, items: object, rows: Rows) -> Run:
        route = self._route
        options = self._options
        uncached = route.settings.changed(cache=None)
        settings = RunSettings(
            self._client.runtime,
            self._plan,
            lambda: route.changed(uncached, cache=None).plan(self._call.windows),
            min(count(options.concurrency, "concurrency"), route.scheduler.get().max_concurrency),
            None if options.rate is None else positive(options.rate, "rate"),
            options.context,
            first_row_goes_alone=options.is_measured and route.settings.cache is not None,
        )
        workers = self._client.workers_for(items)
        bar = None
        if options.progress:
            bar = Progress(len(items) if isinstance(items, Sized) else None)
        if self._packing is not None:
            return PackedRun(items, rows, settings, workers, bar, self._packing)
        return Run(items, rows, settings, workers, bar)

    async def _fill(self, table: Table, result: Callable[[], T]) -> T:
        positions: Sequence[int] = range(len(table))
        if self._packing is not None:
            # Like rows next to each other sway a model, and would make the check a poor sample.
            positions = random.Random(0).sample(positions, len(positions))
        run = self._start(positions, table)
        try:
            while await run.next() is not None:
                pass
            return result()
        except BaseException as error:
            # Built on demand, so that the rows are safe even if a second Ctrl-C stops the frame being built now.
            partial = functools.cache(table.result)
            if self._client.keep_partial(partial, table.has_answers):
                error.add_note(
                    "The rows that had finished are in this error's .partial. They are also in client.partial, on the "
                    "client or with_options copy that ran them."
                )
            run.close()
            vars(error)["partial"] = partial()
            raise

"""Reads the `origins` column of a table from `annotate`."""

from collections.abc import Callable, Collection, Iterator, Mapping
from typing import Any

from systemone._questions.base import PlainType, brief
from systemone._response.claims import ORIGINS, Claim, claims_in
from systemone.errors import invalid


class ClaimsTable:
    """The claims in each row of a table from `annotate`. A row that failed has none."""

    def __init__(self, table: object, prefix: str, param: str) -> None:
        from systemone._runs.cells import Cells, as_narwhals  # tables need the extra `frames`

        if not hasattr(table, "columns"):
            expected = "a table from annotate" if param == "table" else "one response, or a table from annotate"
            raise invalid(param, f"must be {expected}, not a {type(table).__name__}.")
        self.frame = as_narwhals(table)
        self.cells = Cells(self.frame)
        self.column = prefix + ORIGINS
        self.prefix = prefix
        self._param = param
        self.require(
            ORIGINS,
            "Pass annotate's table with that column, and with its prefix=. For a table from before 0.4.0, run annotate "
            "again, which is free with a cache.",
        )

    def require(self, column: str, advice: str) -> None:
        if self.prefix + column not in self.cells.positions:
            found = f"Its columns are {self.cells.first_names}."
            raise invalid(self._param, f"has no column {self.prefix + column!r}. {found} {advice}")

    def refuse_another_run(self, names: Collection[str], is_ours: Callable[[Mapping[str, Claim]], bool]) -> None:
        """Raise if no row answers these questions, and the table shows that the wrong run's `origins` were read."""
        if any(map(is_ours, self)):
            return
        texts = [name for name in self.cells.positions if isinstance(name, str)]
        of_other_runs = [column for column in texts if column != self.column and column.endswith(ORIGINS)]
        for column in of_other_runs:
            if not self.prefix and self._has(column, is_ours):
                problem = f"has the answers to {brief(list(names))} under {column!r}, and not {self.column!r}."
                raise invalid(self._param, f"{problem} Pass prefix={column.removesuffix(ORIGINS)!r}.")
        # A field of a union's member that no row was taken for still has its column.
        has_a_column = any(column.startswith(self.prefix + name) for name in names for column in texts)
        others = next((list(claims) for claims in self if claims), [])
        if others and not has_a_column and set(names).isdisjoint(others):
            problem = f"has the {self.column!r} of a run that asked {brief(others)}, and not {brief(list(names))}."
            raise invalid(self._param, f"{problem} Keep each run's origins column, and pass that run's prefix=.")

    def _has(self, column: str, is_ours: Callable[[Mapping[str, Claim]], bool]) -> bool:
        cells = (self.cells.get(column, index) for index in range(len(self)))
        try:
            return any(is_ours(claims_in(cell)) for cell in cells if cell)
        except ValueError:  # the column is the user's own
            return False

    def frame_like(self, columns: Mapping[str, tuple[PlainType, list[object]]]) -> Any:
        """Return a frame of the table's own library, and with its index."""
        from systemone._runs.arrays import Arrays
        from systemone._runs.cells import as_narwhals

        with_origins = Arrays(self.frame.select(self.column)).added_to_frame(columns)
        return as_narwhals(with_origins).drop(self.column).to_native()

    def __len__(self) -> int:
        return len(self.frame)

    def __iter__(self) -> Iterator[Mapping[str, Claim]]:
        for index in range(len(self.frame)):
            cell = self.cells.get(self.column, index)
            try:
                yield {} if cell in (None, "") else claims_in(cell)
            except ValueError:
                problem = f"the cell of {self.column!r} in row {index} (counting from 0) is not what annotate wrote."
                raise invalid(self._param, problem) from None

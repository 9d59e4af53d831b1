"""Figures in words that stay true when they are rounded."""


def percent(share: float | None, places: int = 0) -> str:
    """Never say all or none of what is only nearly so."""
    if share is None:
        return "-"
    step = 0.01 / 10**places
    if 0 < share < 1:
        share = min(max(share, step), 1 - step)
    return f"{share:.{places}%}"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def rows_with_distinct(rows: int, distinct: int | None) -> str:
    """Copies of one text are far less evidence than as many different texts."""
    if distinct is None or distinct == rows:
        return counted(rows, "row")
    return f"{counted(rows, 'row')} ({distinct:,} distinct)"

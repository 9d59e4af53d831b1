"""Catches a model that answers with the placeholder of an image or a file, in place of what that shows."""

import re
from collections.abc import Collection, Iterator, Mapping

from systemone._protocol.reading import Reading
from systemone._questions.check import Violation
from systemone._questions.sets import QuestionSet

_LABEL = r"\[(?:image|document|audio|video) \d+\]"  # what stands for an asset that goes in a list
_DISTINCTIVE = 8  # characters; fewer may be in a placeholder by chance


def placeholders_among(reading: Reading, asked: QuestionSet, placeholders: Collection[str]) -> list[Violation]:
    pattern = re.compile("|".join([*map(re.escape, placeholders), _LABEL]))
    places = [match.span() for match in pattern.finditer(reading.text or "")]
    found = []
    for name, answer in reading.answers.items():
        question = asked.questions[name]
        texts: set[str] = set()
        if question.family == "extraction":
            texts = set(_texts_in(answer.value))
        spans = [span for span in question.spans_of(answer) if span.text in texts]
        is_read_from_one = any(start <= span.start < span.end <= end for span in spans for start, end in places)
        if is_read_from_one or any(_is_part_of_one(text, pattern, placeholders) for text in texts):
            message = "is the placeholder of an image or a file, and not something that it shows"
            found.append(Violation("placeholder", f"answers.{name}", message, "error"))
    return found


def _is_part_of_one(text: str, pattern: re.Pattern[str], placeholders: Collection[str]) -> bool:
    text = text.strip(" \n\"'.,:")
    if pattern.fullmatch(text) or pattern.fullmatch(f"[{text}]"):
        return True
    return len(text) >= _DISTINCTIVE and any(text in placeholder for placeholder in placeholders)


def _texts_in(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping):
        yield from _texts_in(list(value.values()))
    elif isinstance(value, list):
        for item in value:
            yield from _texts_in(item)

"""Stand-ins for the names and the options that a vendor forbids."""

import hashlib
import itertools
import re
from collections.abc import Callable, Collection

from systemone._json import JsonObject
from systemone._questions.decisions import Choice
from systemone._questions.sets import QuestionSet

_LONGEST_STEM = 54  # with a number after it, within the 64 characters that the strictest vendor allows
_DIGEST_LENGTH = 8  # characters of a hash, which tell apart long labels that start alike


def plain_names(names: Collection[str], is_accepted: Callable[[str], bool]) -> dict[str, str]:
    """Return a distinct name of ASCII letters, digits and `_` for each that is not accepted."""
    aliases = {}
    numbers = itertools.count(2)
    taken = set(names)
    for name in itertools.filterfalse(is_accepted, names):
        stem = alias = re.sub(r"[^A-Za-z0-9_]|^(?=\d)", "_", name)[:_LONGEST_STEM]
        while alias in taken:
            alias = f"{stem}_{next(numbers)}"
        taken.add(alias)
        aliases[name] = alias
    return aliases


def with_short_options(asked: QuestionSet, longest: int) -> tuple[QuestionSet, dict[str, dict[str, str]]]:
    """Move the labels that are too long into their descriptions. Also return the labels, by question and alias."""
    questions = dict(asked.questions)
    labels = {}
    for name, question in asked.questions.items():
        if isinstance(question, Choice) and max(map(len, question.criteria)) > longest:
            labels[name] = {_short(label, longest): label for label in question.criteria}
            criteria = {}
            for alias, label in labels[name].items():
                text = question.criteria[label]
                if alias == label:
                    criteria[alias] = text
                elif text is None:
                    criteria[alias] = label
                else:
                    criteria[alias] = [label, text]
            questions[name] = question.amended({"criteria": criteria})
    if not labels:
        return asked, labels
    return QuestionSet(questions), labels


def _short(label: str, longest: int) -> str:
    if len(label) <= longest:
        return label
    digest = hashlib.sha256(label.encode()).hexdigest()[:_DIGEST_LENGTH]
    ending = f"... {digest}"
    return label[: longest - len(ending)] + ending


def with_whole_options(answers: JsonObject, labels: dict[str, dict[str, str]]) -> JsonObject:
    restored = dict(answers)
    for name, whole in labels.items():
        answer = answers.get(name)
        if isinstance(answer, dict) and isinstance(answer.get("probabilities"), dict):
            chances = {whole.get(alias, alias): chance for alias, chance in answer["probabilities"].items()}
            restored[name] = {**answer, "choice": whole.get(str(answer.get("choice"))), "probabilities": chances}
    return restored

"""Answers decisions by entailment, and extractions by picking a phrase of the state."""

import json
from decimal import Decimal
from typing import Any, TypeAlias

import numpy as np
from tokenizers import Encoding

from systemone._clock import monotonic
from systemone._datetime import dt
from systemone._local.loading import LocalModel
from systemone._local.networks import Array, softmax
from systemone._local.parsing import parse_date, parse_number

Json: TypeAlias = dict[str, Any]

WINDOW = 512
MAX_PROMPT_TOKENS = 256
_MAX_CHARACTERS = 20_000  # far more than the window holds; tokenising the rest would be wasted
_MAX_ANSWER_TOKENS = 30
_DATE_CONTEXT = 20  # characters on each side of a phrase, which say which way a length of time counts


class PromptTooLong(Exception):
    pass


def as_text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return json.dumps(content, ensure_ascii=False)


class LocalReader:
    """One request's state, put to one model."""

    def __init__(self, model: LocalModel, text: str, reference: dt.date, give_up_at: float) -> None:
        self._model = model
        self._text = text
        self._reference = reference
        self._give_up_at = give_up_at
        self.tokens = 0
        self.truncated = len(text) > _MAX_CHARACTERS

    def _run(self, prompt: str, *, state_first: bool) -> tuple[Encoding, Array]:
        """Run the model on the prompt, and on as much of the state as fits in the window beside it."""
        if monotonic() > self._give_up_at:
            raise TimeoutError
        tokenizer = self._model.tokenizer
        question = tokenizer.encode(prompt[:_MAX_CHARACTERS], add_special_tokens=False)
        if len(question) > MAX_PROMPT_TOKENS:
            raise PromptTooLong
        state = self._text[:_MAX_CHARACTERS]
        room = WINDOW - len(question) - tokenizer.num_special_tokens_to_add(True)
        offsets = tokenizer.encode(state, add_special_tokens=False).offsets
        while len(offsets) > room:
            self.truncated = True
            end_of_last_token = offsets[room - 1][1]
            state = state[: min(end_of_last_token, len(state) - 1)]  # always shorter, so that the loop ends
            offsets = tokenizer.encode(state, add_special_tokens=False).offsets
        if state_first:
            encoding = tokenizer.encode(state, prompt)
        else:
            encoding = tokenizer.encode(prompt, state)
        self.tokens += len(encoding)
        return encoding, self._model.network(encoding.ids).astype(np.float64)

    def _log_odds(self, hypothesis: str) -> float:
        """Return how strongly the state entails a statement."""
        logits = self._run(hypothesis, state_first=True)[1]
        index = self._model.network.config["label2id"]["entailment"]
        return float(logits[index] - np.logaddexp.reduce(np.delete(logits, index)))

    def _weigh(self, hypotheses: list[str]) -> list[float]:
        log_odds = [self._log_odds(hypothesis) for hypothesis in hypotheses]
        return [float(probability) for probability in softmax(np.array(log_odds))]

    def noul(self, question: Json, prompt: str) -> Json:
        criteria = question.get("criteria") or {}
        hypothesis = prompt
        if criteria.get("true"):
            hypothesis = f"{prompt} {as_text(criteria['true'])}"
        yes = self._log_odds(hypothesis)
        no = 0.0
        if criteria.get("false"):
            no = self._log_odds(as_text(criteria["false"]))
        return {"noul": float(softmax(np.array([yes, no]))[0])}

    def choice(self, question: Json, prompt: str) -> Json:
        options = question["criteria"]
        described = [label if text is None else f"{label}: {as_text(text)}" for label, text in options.items()]
        hypotheses = [f"{prompt} {option}" for option in described]
        weights = dict(zip(options, self._weigh(hypotheses), strict=True))
        best = max(weights, key=weights.__getitem__)
        return {"choice": best, "confidence": weights[best], "probabilities": weights}

    def score(self, question: Json, prompt: str) -> Json:
        levels = question["criteria"]
        weights = self._weigh([f"{prompt} {as_text(level)}" for level in levels])
        return {
            "score": sum(level * weight for level, weight in enumerate(weights)),
            "confidence": max(weights),
            "probabilities": {str(level): weight for level, weight in enumerate(weights)},
            "legend": {str(level): text for level, text in enumerate(levels)},
        }

    def value(self, question: Json, prompt: str) -> Json:
        found = self._best_phrase(prompt)
        guess = None if found is None else self._parse(found[0], found[1], question)
        if found is None or guess is None:
            # Nothing was read. p_null has to pass the threshold, which the server keeps below 1.
            return {"value": None, "p_null": 1.0, "confidence": 0.0}
        start, end, confidence, p_null = found
        value = None if p_null > question.get("null_threshold", 0.5) else guess
        return {"value": value, "guess": guess, "span": [start, end], "p_null": p_null, "confidence": confidence}

    def _best_phrase(self, prompt: str) -> tuple[int, int, float, float] | None:
        """Return the likeliest phrase's start, end and probability, and the probability that there is no answer."""
        encoding, (starts, ends) = self._run(prompt, state_first=False)
        tokens = np.flatnonzero([sequence == 1 for sequence in encoding.sequence_ids])
        if not len(tokens):
            return None
        lengths = tokens - tokens[:, None]
        is_allowed = (lengths >= 0) & (lengths < _MAX_ANSWER_TOKENS)
        # There is a row for each first token, and a column for each last one.
        scores = np.where(is_allowed, starts[tokens, None] + ends[tokens], -np.inf)
        first, last = np.unravel_index(scores.argmax(), scores.shape)
        start = encoding.offsets[tokens[first]][0]
        end = encoding.offsets[tokens[last]][1]
        phrase = self._text[start:end]
        # Leave out the spaces around the phrase.
        end = start + len(phrase.rstrip())
        start += len(phrase) - len(phrase.lstrip())
        # The model points at the first token to say that the state has no answer.
        p_null = softmax(np.array([starts[0] + ends[0], scores.max()]))[0]
        if start < end:
            return start, end, float(softmax(scores.ravel()).max()), float(p_null)
        return None

    def _parse(self, start: int, end: int, question: Json) -> Any:
        phrase = self._text[start:end]
        if question["type"] == "text":
            return phrase
        if question["type"] == "date":
            before = self._text[max(start - _DATE_CONTEXT, 0) : start]
            after = self._text[end : end + _DATE_CONTEXT]
            day = parse_date(phrase, self._reference, before, after)
            return None if day is None else day.isoformat()
        number = parse_number(phrase)
        return None if number is None else _as_json_number(number, question)


def _as_json_number(number: Decimal, question: Json) -> float | None:
    if number == number.to_integral_value():
        return int(number)
    if question.get("integer"):
        return None
    if "decimals" in question:
        return round(float(number), question["decimals"])
    return float(number)

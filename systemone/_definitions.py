"""Questions as plain data, for keeping in a configuration file or a database."""

from collections.abc import Mapping
from typing import Any

from systemone._content.encoding import refuse_endless
from systemone._json import JsonObject
from systemone._questions.base import Question
from systemone._questions.sets import QuestionMapping, Questions, compile_questions, named_question
from systemone.errors import InvalidRequestError, invalid


def load_questions(data: object) -> dict[str, Question[Any]]:
    """Check a set of questions that was read from YAML or JSON, so that a mistake in it shows at start-up.

    Args:
        data: A mapping from each name to its `type` and settings, which have the names of its class's arguments.

    Returns:
        The questions by name, for `ask` and the other methods.

    Raises:
        InvalidRequestError: Something is wrong. Its message and its `param` have the path, such as `team.criteria`.

    Example:
        questions = so.load_questions(yaml.safe_load(Path("questions.yaml").read_text()))
    """
    if isinstance(data, str | bytes):
        raise invalid("questions", "must be parsed first, with yaml.safe_load or json.loads.")
    if not isinstance(data, Mapping) or not data:
        raise invalid("questions", "must be a mapping from name to question, with at least one.")
    questions = {}
    for name, settings in data.items():
        if not isinstance(name, str):
            raise invalid(str(name), "a name must be a string. In YAML, put numbers and words like `on` in quotes.")
        try:
            refuse_endless(settings, name)
            questions[name] = named_question(name, settings, root="")
        except InvalidRequestError as error:
            error.question = name
            if "quotes" in str(error):
                error.add_note("YAML reads yes, no and digits as text only if they are in quotes.")
            raise
    return compile_questions(questions).questions


def dump_questions(questions: type[Questions] | QuestionMapping) -> dict[str, JsonObject]:
    """Return questions as JSON-safe data, which `load_questions` reads. An Enum's members become their labels.

    Args:
        questions: A `Questions` subclass, or a mapping from name to question.

    Returns:
        Each question's `type` and settings, by name. Keep its order when you write it, since order can change answers.

    Raises:
        InvalidRequestError: A question holds an image or a file, which plain data cannot.

    Example:
        yaml.safe_dump(so.dump_questions(Ticket), sort_keys=False)
    """
    data = {}
    for name, question in compile_questions(questions).questions.items():
        if question.assets:
            raise invalid(name, "holds an image or a file. Put a placeholder there, and pass assets= when you ask.")
        data[name] = question.definition()
    return data

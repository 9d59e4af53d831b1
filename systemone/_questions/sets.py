"""Named sets of questions: `Questions` classes, mappings of builders, and plain wire dicts."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias
from weakref import WeakKeyDictionary

from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, SchemaSerializer

from systemone._cached_property import cached_property
from systemone._content.encoding import Encoder
from systemone._frozen import Frozen, FrozenDict
from systemone._json import JsonObject, dumps
from systemone._questions.base import TYPES, Family, Question, builder_of, serialiser_of
from systemone.errors import InvalidRequestError, invalid

if TYPE_CHECKING:
    from systemone._content.assets import Asset

# Loose, so that an unannotated dict of mixed builders or wire dicts passes a type checker.
QuestionMapping: TypeAlias = Mapping[str, object]
"""Questions by name, each an object such as `so.Noul(...)` or a plain dict such as `{"type": "noul"}`."""

_HOW_TO_DECLARE = "Give each an attribute of its own, as in name = so.Noul(...)."
_ORDER = "__declared_order__"
_DEEPEST_SEARCH = 3  # how many levels of nested collections are searched for questions that would not be asked
_compiled: WeakKeyDictionary[type, QuestionSet] = WeakKeyDictionary()


class _AnswerTo:
    """The annotation of a question's attribute. To pydantic, it is the type of that question's answer."""

    def __init__(self, question: Question[Any], title: str) -> None:
        self._question = question
        self._title = title

    def __get_pydantic_core_schema__(self, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        from systemone._questions.serialising import schema_of_answer_to  # which imports every type

        return schema_of_answer_to(self._question, self._title, handler)

    def __repr__(self) -> str:
        return f"<the answer to a {type(self._question).__name__}>"


def _annotate(cls: type, attributes: Mapping[str, object]) -> None:
    """Some libraries, such as the MCP SDK, know a class's fields only by its annotations."""
    hints = dict(inspect.get_annotations(cls))
    for name, value in attributes.items():
        if isinstance(value, Question):
            hints[name] = _AnswerTo(value, f"{cls.__name__}_{name}")
        elif any(isinstance(vars(base).get(name), Question) for base in cls.__mro__):  # a base's question is taken out
            hints[name] = Any
        elif isinstance(hints.get(name), _AnswerTo):
            del hints[name]
    type.__setattr__(cls, "__annotations__", hints)


class _QuestionsMeta(type):
    """Forgets the compiled sets when a class is edited, as happens in notebooks. Its subclasses change with it."""

    def __init__(cls, name: str, bases: tuple[type, ...], namespace: dict[str, object], **options: object) -> None:
        super().__init__(name, bases, namespace, **options)
        # Dask and others rebuild a class on their workers with its attributes sorted, and order is part of a request.
        order = tuple(key for key, value in namespace.items() if isinstance(value, Question))
        type.__setattr__(cls, _ORDER, order)
        _annotate(cls, namespace)

    if not TYPE_CHECKING:  # a type checker takes `__setattr__` to allow any attribute

        def __setattr__(cls, name: str, value: object) -> None:
            super().__setattr__(name, value)
            _annotate(cls, {name: value})
            _compiled.clear()

        def __delattr__(cls, name: str) -> None:
            super().__delattr__(name)
            _annotate(cls, {name: None})
            _compiled.clear()


class Questions(Frozen, metaclass=_QuestionsMeta):
    """Subclass this to declare questions. A response's `answers` is an instance of your class.

    It has no attributes of its own, so any name is free.

    Example:
        class Ticket(so.Questions):
            refund = so.Noul("Is the customer asking for a refund?")

        client.ask(email, Ticket).answers.refund.value
    """

    @classmethod
    def __get_pydantic_core_schema__(cls, source: object, handler: GetCoreSchemaHandler) -> CoreSchema:
        from systemone._questions.serialising import questions_schema  # which imports every type

        return questions_schema(cls, handler)

    @property
    def __pydantic_serializer__(self) -> SchemaSerializer:
        return serialiser_of(type(self), compile_questions(type(self)))

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __hash__(self) -> int:
        return hash(type(self))

    def __repr__(self) -> str:
        answers = ", ".join(f"{name}={answer!r}" for name, answer in vars(self).items())
        return f"{type(self).__name__}({answers})"


def declared_class(questions: object) -> type[Questions] | None:
    """Return the class that answers go in, if the questions were given as one."""
    if isinstance(questions, type) and issubclass(questions, Questions):
        return questions
    return None


def answered(declared: type[Questions], answers: Mapping[str, object]) -> Questions:
    """Return an instance of a class, on which each question's name gives its answer."""
    instance = object.__new__(declared)
    Frozen._keep(instance, **answers)
    return instance


class Condition(NamedTuple):
    """The answer that a choice must have for another question to be asked."""

    choice: str  # the question's name
    label: str


class QuestionSet:
    """Named questions, checked and ready to send."""

    is_form = False  # whether they stand for a model's fields, of which only the values are promised
    conditions: Mapping[str, Condition] = FrozenDict()  # of those that are asked only of one member of a union

    def __init__(self, questions: dict[str, Question[Any]]) -> None:
        self.questions = questions
        self.wire = {name: _wire_form(name, question) for name, question in questions.items()}
        self.assets: dict[str, Asset] = {}
        self.mentions: dict[str, str] = {}
        self.names_by_identity: dict[bytes, tuple[str, ...]] = {}
        for name, question in questions.items():
            self.assets |= question.assets
            for placeholder, path in question.mentions.items():
                self.mentions[placeholder] = f"questions.{name}.{path}"
            earlier_names = self.names_by_identity.get(question.identity, ())
            self.names_by_identity[question.identity] = (*earlier_names, name)

    @cached_property
    def json(self) -> str:
        return dumps(self.wire)

    @cached_property
    def definitions(self) -> dict[str, JsonObject]:
        """Each question as plain data, from which it can be built again."""
        return {name: question.definition() for name, question in self.questions.items()}

    @cached_property
    def wordings(self) -> dict[str, str]:
        return {name: question.fingerprint for name, question in self.questions.items()}

    @cached_property
    def by_family(self) -> dict[Family, QuestionSet]:
        """The set split by family, the decisions first."""
        groups: dict[Family, dict[str, Question[Any]]] = {"decision": {}, "extraction": {}}
        for name, question in self.questions.items():
            groups[question.family][name] = question
        return {family: QuestionSet(group) for family, group in groups.items() if group}

    @cached_property
    def has_extensions(self) -> bool:
        return any(question._is_extension for question in self.questions.values())

    @cached_property
    def in_rounds(self) -> list[str]:
        """The names of the questions that are not sent as they are: they take several rounds of choices, or none."""
        return [name for name, one in self.questions.items() if one.traits.in_rounds or one.only_answer is not None]

    @cached_property
    def records(self) -> dict[str, Question[Any]]:
        return {name: question for name, question in self.questions.items() if question.traits.rows}

    def due(self, answers: Mapping[str, JsonObject]) -> list[str]:
        """Return the names of the questions to ask, given some answers' JSON."""
        chosen = set()
        for name, wire in answers.items():
            label = wire.get("choice", wire.get("value"))
            chosen.add(Condition(name, str(label)))
        return [name for name in self.questions if name not in self.conditions or self.conditions[name] in chosen]

    def only(self, names: Iterable[str]) -> QuestionSet:
        return QuestionSet({name: self.questions[name] for name in names})

    def renamed(self, aliases: Mapping[str, str]) -> QuestionSet:
        """Return the set under other names. Where a name was all that a question asked, it becomes the instructions."""
        questions = {}
        for name, question in self.questions.items():
            if name in aliases and question.instructions is None and not question._is_extension:
                question = question.amended({"instructions": name})
            questions[aliases.get(name, name)] = question
        return QuestionSet(questions)


class FormQuestions(QuestionSet):
    is_form = True

    def __init__(self, questions: dict[str, Question[Any]], conditions: Mapping[str, Condition]) -> None:
        super().__init__(questions)
        self.conditions = conditions


def compile_questions(questions: object) -> QuestionSet:
    """Check a `Questions` class, once, or a mapping."""
    if isinstance(questions, QuestionSet):
        return questions
    if isinstance(questions, _QuestionsMeta):
        compiled = _compiled.get(questions)
        if compiled is None:
            compiled = compile_questions(_declared(questions))
            _compiled[questions] = compiled
        return compiled
    if not isinstance(questions, Mapping):
        kind = f"the class {questions.__name__}" if isinstance(questions, type) else type(questions).__name__
        raise invalid("questions", f"must be a Questions subclass or a mapping from name to question, not {kind}.")
    if not questions:
        raise invalid("questions", "there must be at least one.")
    return QuestionSet({_name(name): named_question(name, question) for name, question in questions.items()})


def _declared(cls: type) -> dict[str, object]:
    """Return a class's questions in the order that they were declared, those of its bases first."""
    attributes: dict[str, object] = {}
    for base in reversed(cls.__mro__):
        own = vars(base)
        declared_order = own.get(_ORDER, ())
        for name in (*declared_order, *own):
            if name in own:
                attributes[name] = own[name]
    questions: dict[str, object] = {name: value for name, value in attributes.items() if isinstance(value, Question)}
    _refuse_unasked_questions(attributes, questions)
    _refuse_bare_annotations(cls, attributes, questions)
    return questions


def _refuse_unasked_questions(attributes: dict[str, object], questions: dict[str, object]) -> None:
    """Raise for the slips that would otherwise drop a question without a word."""
    asked = set(map(id, questions.values()))
    for name, value in attributes.items():
        _refuse_foreign_question(value, f"questions.{name}")
        if isinstance(value, type) and issubclass(value, Question):
            raise invalid(f"questions.{name}", f"is the class {value.__name__}. Call it to make a question.")
        if isinstance(value, tuple) and len(value) == 1:
            item = value[0]
            if isinstance(item, Question) and id(item) not in asked:
                raise invalid(f"questions.{name}", "is a tuple. Remove the comma after the question.")
        if not name.startswith("_") and _holds_other_questions(value, asked):
            raise invalid(f"questions.{name}", f"holds questions, which would not be asked. {_HOW_TO_DECLARE}")


def _refuse_bare_annotations(cls: type, attributes: dict[str, object], questions: dict[str, object]) -> None:
    """Raise for an attribute that is written like a model's field, since nothing would be asked for it."""
    for base in cls.__mro__:
        for name, hint in inspect.get_annotations(base).items():
            if name in questions or name.startswith("_"):
                continue
            if "ClassVar" in str(hint):
                continue
            has_no_value = name not in attributes
            is_annotated_field = "Annotated[" in str(hint) and attributes.get(name) is not None
            if has_no_value or is_annotated_field:
                problem = f"has an annotation but no question. {_HOW_TO_DECLARE} For annotations, use extract."
                raise invalid(f"questions.{name}", problem)


def _holds_other_questions(value: object, asked: set[int], depth: int = 0) -> bool:
    if isinstance(value, Question | _QuestionsMeta):
        return id(value) not in asked
    if isinstance(value, Mapping):
        is_wire_question = isinstance(value.get("type"), str) and value["type"] in TYPES
        if is_wire_question:
            return True
        value = list(value.values())
    if depth < _DEEPEST_SEARCH and isinstance(value, list | tuple | set | frozenset):
        return any(_holds_other_questions(item, asked, depth + 1) for item in value)
    return False


def _name(name: object) -> str:
    if not isinstance(name, str) or not name:
        raise invalid("questions", f"a name must be a string with something in it, not {name!r}.")
    return str(Encoder().encode(name, "questions"))


def named_question(name: str, given: object, root: str = "questions.") -> Question[Any]:
    """Return one question of a set. An error has its name, and a path that starts with `root`."""
    try:
        return question_from(given, f"{root}{name}")
    except InvalidRequestError as error:
        error.question = name
        raise


def question_from(given: object, path: str) -> Question[Any]:
    """Return a builder as it is, or make one from a plain dict. `path` is what errors call it."""
    if isinstance(given, Question):
        return given
    if not isinstance(given, Mapping):
        _refuse_foreign_question(given, path)
        raise invalid(path, f"must be a question, or a mapping with its type, not {type(given).__name__}.")
    with errors_under(path):
        return _from_wire(given)


def _refuse_foreign_question(given: object, path: str) -> None:
    """Raise for one of typesafe-sdk's questions, which have the same names as ours."""
    kind = type(given)
    library = kind.__module__.partition(".")[0]
    if library == "typesafe_sdk" and kind.__name__ in ("Noul", "Choice", "Score", "Box"):
        raise invalid(path, f"is a {library}.{kind.__name__}, which is another class. Use systemone.{kind.__name__}.")


@contextmanager
def errors_under(path: str, question: str | None = None) -> Iterator[None]:
    """Put a question's path in front of the errors of a builder, which does not know it."""
    try:
        yield
    except InvalidRequestError as error:
        raise InvalidRequestError(f"{path}.{error}", param=f"{path}.{error.param}", question=question) from None


def _from_wire(wire: Mapping[str, Any]) -> Question[Any]:
    settings = dict(wire)
    kind = settings.pop("type", None)
    if isinstance(kind, str) and ":" in kind:
        from systemone._questions.extension import Extension  # imported on use, for a quicker start

        return Extension(kind, settings)
    if not isinstance(kind, str) or kind not in TYPES:
        raise invalid("type", f"must be one of {', '.join(TYPES)}, or an extension named owner:type.")
    fields = builder_of(kind).schema.model_fields
    known = [name for name in fields if name != "type"]
    if kind == "noul":
        known.append("threshold")  # The SDK applies it, so the wire schema does not have it.
    for name in settings:
        if name not in known:
            raise invalid(str(name), f"is not a setting of a {kind} question, which has {', '.join(known)}.")
    for name, field in fields.items():
        if field.is_required() and wire.get(name) is None:
            raise invalid(name, f"is required for a {kind} question.")
    return builder_of(kind)(**settings)


def _wire_form(name: str, question: Question[Any]) -> JsonObject:
    # Decision models never see the name, and some servers require instructions.
    if question.instructions is None and question.family == "decision" and question.type in TYPES:
        return {**question.wire, "instructions": name}
    return question.wire

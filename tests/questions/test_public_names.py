"""What users see when they import, hover and ask for help."""

import dataclasses
import inspect
import pkgutil
import typing

import pytest

import systemone as so
from systemone import testing

CLASSES = [getattr(so, name) for name in so.__all__ if isinstance(getattr(so, name), type)]
CLASSES += [testing.FakeServer, testing.Scripted, testing.ScriptError]
METHODS = ["ask", "extract", "map", "annotate", "evaluate", "models", "with_options"]


def test_only_errors_and_testing_look_public():
    names = [module.name for module in pkgutil.walk_packages(so.__path__, "systemone.")]
    assert [name for name in names if "._" not in name] == ["systemone.errors", "systemone.testing"]


@pytest.mark.parametrize("kind", [kind for kind in CLASSES if kind is not object])
def test_a_class_shows_its_source_and_explains_its_fields(kind):
    assert f"class {kind.__name__}" in inspect.getsource(kind)
    assert "(" not in vars(kind)["__doc__"][: len(kind.__name__) + 1]  # not a dataclass's default
    fields = dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ()
    assert [field.name for field in fields if field.name[0] != "_" and f"{field.name}:" not in kind.__doc__] == []


@pytest.mark.parametrize("builder", [kind for kind in CLASSES if issubclass(kind, so.Question) and kind != so.Question])
def test_a_builder_shows_and_explains_its_real_parameters(builder):
    for parameter in inspect.signature(builder).parameters.values():
        assert parameter.kind != parameter.VAR_KEYWORD
        assert f"{parameter.name}:" in builder.__doc__


@pytest.mark.parametrize("name", METHODS)
def test_both_clients_have_the_same_explained_parameters(name):
    methods = [getattr(kind, name) for kind in (so.Client, so.AsyncClient)]
    blocking, concurrent = (inspect.signature(method).parameters for method in methods)
    assert [(p.name, p.kind, p.default) for p in blocking.values()] == [
        (p.name, p.kind, p.default) for p in concurrent.values()
    ]
    for method in methods:
        for heading in (*list(blocking)[1:], "Returns", "Raises", "Example"):
            assert f"{heading}:" in method.__doc__


@pytest.mark.parametrize("kind", CLASSES)
def test_the_annotations_of_a_class_and_its_methods_resolve(kind):
    typing.get_type_hints(kind)
    for name, member in inspect.getmembers(kind):
        function = member.fget if isinstance(member, property) else member
        if inspect.isfunction(function) and (name == "__init__" or not name.startswith("_")):
            assert typing.get_type_hints(function).keys() == function.__annotations__.keys()

"""Prepares the docstrings for the reference."""

import re

import griffe

# The interface that `Question` has for the rest of the SDK.
INTERNAL = """always_answers amended assets identity in_family labelled_probabilities mentions plain_type plain_value
probability_labels read schema spans_of sureness traits wire with_none_option""".split()  # noqa: SIM905


class ForReference(griffe.Extension):
    def on_instance(self, *, obj, **_):
        """Fence each example, which is plain indented code so that it reads well in `help`."""
        if obj.docstring:
            text = obj.docstring.value
            obj.docstring.value = re.sub(r"(?m)^Example:\n((?:    .*\n?|\n(?=    ))+)", _fenced, text)

    def on_class_members(self, *, cls, **_):
        if "._questions." in cls.path:
            for name in INTERNAL:
                cls.members.pop(name, None)


def _fenced(match):
    return f"Example:\n    ```python\n{match[1].rstrip()}\n    ```\n"

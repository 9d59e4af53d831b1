"""Prepares the docstrings for the reference."""

import re

import griffe

# Members that only the rest of the SDK uses, by the place of their classes.
INTERNAL = {
    "._questions.": """always_answers amended assets definition identity in_family labelled_probabilities mentions
        plain_type plain_value probability_labels read schema spans_of traits wire with_none_option""",
    ".Limits": "over",
    ".Retry": "delay",
    ".Usage": "unspent",
}


class ForReference(griffe.Extension):
    def on_instance(self, *, obj, **_):
        """Fence each example, which is plain indented code so that it reads well in `help`."""
        if obj.docstring:
            text = obj.docstring.value
            obj.docstring.value = re.sub(r"(?m)^Example:\n((?:    .*\n?|\n(?=    ))+)", _fenced, text)

    def on_class_members(self, *, cls, **_):
        for place, names in INTERNAL.items():
            if place in cls.path:
                for name in names.split():
                    cls.members.pop(name, None)


def _fenced(match):
    return f"Example:\n    ```python\n{match[1].rstrip()}\n    ```\n"

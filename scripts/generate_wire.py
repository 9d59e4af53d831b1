"""Generate the models in systemone/_wire from the OpenAPI document. With --check, fail if they are stale."""

import ast
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "systemone" / "_wire"
# What a call with only nouls, choices and scores needs. It has a module of its own, as each class takes time to load.
FOR_DECISIONS = "NoulQuestion ChoiceQuestion ScoreQuestion NoulAnswer ChoiceAnswer ScoreAnswer ResponseContext"
OPTIONS = """
    --input openapi/systemone.yaml --input-file-type openapi --output-model-type pydantic_v2.BaseModel
    --base-class systemone._wire.base.WireModel --target-python-version 3.11 --formatters builtin
    --use-annotated --field-constraints --use-type-alias --enum-field-as-literal all --strict-nullable
    --type-mappings string+date=string --use-union-operator --use-standard-collections --disable-future-imports
    --use-field-description
"""
HEADER = "# Generated from openapi/systemone.yaml by scripts/generate_wire.py. Do not edit."


def run(*arguments: str, stdin: str | None = None) -> str:
    command = [sys.executable, "-m", *arguments]
    return subprocess.run(command, cwd=ROOT, input=stdin, stdout=subprocess.PIPE, text=True, check=True).stdout


def definitions_in(source: str) -> tuple[str, dict[str, str]]:
    """Return a module's imports, and the text of each thing that it defines, with any docstring that follows."""
    lines = source.splitlines(keepends=True)
    starts = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.ClassDef):
            starts[node.name] = node.lineno - 1
        elif isinstance(node, ast.Assign):
            starts[ast.unparse(node.targets[0])] = node.lineno - 1
    first, *ends = [*starts.values(), len(lines)]
    texts = {name: "".join(lines[start:end]) for (name, start), end in zip(starts.items(), ends, strict=True)}
    return "".join(lines[:first]), texts


def with_what_they_need(names: list[str], texts: dict[str, str]) -> set[str]:
    needed = set(names)
    for name in reversed(texts):  # a definition comes after all that it refers to
        if name in needed:
            needed.update(node.id for node in ast.walk(ast.parse(texts[name])) if isinstance(node, ast.Name))
    return needed & texts.keys()


def main() -> None:
    source = run("datamodel_code_generator", *OPTIONS.split(), "--custom-file-header", HEADER)
    source = source.replace("list[", "Array[").replace("dict[str, ", "Object[")
    source = source.replace("import WireModel", "import Array, Object, WireModel")
    imports, texts = definitions_in(source)
    early = with_what_they_need(FOR_DECISIONS.split(), texts)
    passed_on = "".join(f"from systemone._wire.decisions import {name} as {name}\n" for name in sorted(early))
    modules = {
        "decisions.py": imports + "".join(text for name, text in texts.items() if name in early),
        "models.py": imports + passed_on + "".join(text for name, text in texts.items() if name not in early),
    }
    for name, module in modules.items():
        target = FOLDER / name
        module = run(
            "ruff", "check", "-q", "--select", "I,F401", "--fix", "--stdin-filename", str(target), stdin=module
        )
        module = run("ruff", "format", "--stdin-filename", str(target), stdin=module)
        if "--check" not in sys.argv:
            target.write_text(module)
        elif target.read_text() != module:
            sys.exit(f"systemone/_wire/{name} is stale: run scripts/generate_wire.py")


if __name__ == "__main__":
    main()

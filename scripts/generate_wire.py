"""Generate systemone/_wire/models.py from the OpenAPI document. With --check, fail if it is stale instead."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = ROOT / "systemone" / "_wire" / "models.py"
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


def main() -> None:
    source = run("datamodel_code_generator", *OPTIONS.split(), "--custom-file-header", HEADER)
    source = source.replace("list[", "Array[").replace("dict[str, ", "Object[")
    source = source.replace("import WireModel", "import Array, Object, WireModel")
    source = run("ruff", "check", "-q", "--select", "I", "--fix", "--stdin-filename", str(TARGET), stdin=source)
    source = run("ruff", "format", "--stdin-filename", str(TARGET), stdin=source)
    if "--check" not in sys.argv:
        TARGET.write_text(source)
    elif TARGET.read_text() != source:
        sys.exit("systemone/_wire/models.py is stale: run scripts/generate_wire.py")


if __name__ == "__main__":
    main()

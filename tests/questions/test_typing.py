"""One declaration gives the static types, in both checkers and with no plugin."""

import json
import re
import subprocess
import sys

import pytest
from support import ROOT

pytestmark = pytest.mark.tools
CASES = ROOT / "tests" / "typing_cases.py"
WRONG = {number for number, line in enumerate(CASES.read_text().splitlines(), 1) if line.endswith("# wrong")}


def run(*command):
    return subprocess.run([sys.executable, "-m", *map(str, command)], cwd=ROOT, capture_output=True, text=True).stdout


def test_mypy():
    output = run("mypy", "--strict", CASES)
    assert {int(line) for line in re.findall(r":(\d+): error", output)} == WRONG, output


def test_pyright():
    output = run("pyright", "--outputjson", "--pythonpath", sys.executable, CASES)
    found = json.loads(output[output.index("{") :])["generalDiagnostics"]
    assert {item["range"]["start"]["line"] + 1 for item in found} == WRONG, output

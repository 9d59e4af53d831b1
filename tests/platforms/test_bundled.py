import subprocess
import sys

import pytest
from support import ROOT

PROGRAM = """
import sys
import systemone as so

url, store, *presets = sys.argv[1:]
for name in so.__all__:
    getattr(so, name)
for preset in presets:
    client = so.Client(preset, url=url, api_key="key", model="m")
    print(type(client).__name__)
client = so.Client(url=url, model="m", cache=so.Cache(store))
print(client.ask("bundled", {"q": {"type": "noul", "instructions": "Is it so?"}}).model)
"""
# The extras are left out, since bundling them takes minutes.
LEFT_OUT = "numpy pandas polars pyarrow sklearn PIL IPython tqdm narwhals mypy pytest huggingface_hub dateparser"


@pytest.mark.tools
def test_a_pyinstaller_build_has_every_preset_and_name(tmp_path, server):
    from systemone._providers.presets import PRESETS

    presets = [name for name in PRESETS if name != "local"]
    (tmp_path / "program.py").write_text(PROGRAM)
    options = [f"--exclude-module={module}" for module in LEFT_OUT.split()]
    build = [sys.executable, "-m", "PyInstaller", "--log-level=ERROR", f"--paths={ROOT}", *options, "program.py"]
    subprocess.run(build, cwd=tmp_path, check=True)
    command = [tmp_path / "dist/program/program", server.url, tmp_path / "cache.sqlite", *presets]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert ended.stdout.split() == ["Client"] * len(presets) + ["bundled"], ended.stderr
    without_its_extra = subprocess.run([*command, "local"], capture_output=True, text=True)
    assert "No module named 'systemone" not in without_its_extra.stderr

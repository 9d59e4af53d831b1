import re

import pytest
from support import ROOT


@pytest.mark.models
def test_the_notebook_runs_to_thresholds_and_a_verdict():
    import nbclient
    import nbformat

    notebook = nbformat.read(ROOT / "examples" / "labelling.ipynb", as_version=4)
    nbclient.execute(notebook, cwd=str(ROOT / "examples"), timeout=900)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    shown = "".join(output.get("text") or str(output.get("data")) for output in outputs)
    assert re.search(r"<mark[^>]*>A-55120</mark>", shown)
    assert "application/vnd.jupyter.widget-view+json" in shown  # the progress bar
    assert "Precision against coverage" in shown and "rows gained" in shown
    automatic, for_review = map(int, re.search(r"Route (\d+) automatically, and review (\d+)", shown).groups())
    assert automatic > 0 and automatic + for_review == 70
    assert "47 held-out rows" in shown and re.search(
        r"Decision\(value=False, probability=[\d.e-]+, accepted=True", shown
    )

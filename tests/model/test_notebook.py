"""docs/notebook.ipynb, run in a real kernel."""

import os
import re

import nbformat
import pytest
from nbclient import NotebookClient
from places import ROOT

PLOTLY = "application/vnd.plotly.v1+json"


def test_the_notebook_runs_and_shows_its_results(reference):
    notebook = nbformat.read(ROOT / "docs" / "notebook.ipynb", as_version=4)
    cells = [cell for cell in notebook.cells if cell.cell_type == "code"]
    assert not any(cell.outputs for cell in cells)
    NotebookClient(notebook, timeout=300).execute(env=os.environ | {"PYTHONPATH": str(ROOT)})

    outputs = [output for cell in cells for output in cell.outputs]
    shown = [output.data for output in outputs if "data" in output]
    framed = [data["text/plain"] for data in shown if data.get("text/html", "").startswith("<iframe")]
    assert [text.partition("(")[0] for text in framed] == ["Trace", "BiasReport", "CompareReport", "Audit"]
    assert framed[0].startswith("Trace(text=' blue'") and max(map(len, framed)) < 200
    step, reply, bias, sweep = (data[PLOTLY] for data in shown if PLOTLY in data)
    assert "·blue" in step["layout"]["yaxis"]["ticktext"] and len(reply["data"][0]["y"]) == 8
    assert sum(bias["data"][0]["x"]) == pytest.approx(1, abs=0.01)
    assert sweep["data"][0]["y"][0] == 0 < sweep["data"][0]["y"][-1]
    assert sum('class="dataframe"' in data.get("text/html", "") for data in shown) == 3

    import torch
    from transformers import TopPLogitsWarper

    network, tokenizer = reference
    with torch.no_grad():
        logits = network(**tokenizer("The cat sat on the", return_tensors="pt")).logits[:, -1]
    kept = TopPLogitsWarper(0.8)(None, logits).isfinite()
    printed = "".join(output.text for output in outputs if output.get("name") == "stdout")
    count, size, mass = map(float, re.findall(r"[\d.]+", printed))
    assert (count, size) == (kept.sum(), kept.numel())
    assert mass == pytest.approx(100 * float(logits.softmax(-1)[kept].sum()), abs=0.1)

"""Each notebook runs from top to bottom, and finds what its text says."""

from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

pytestmark = pytest.mark.slow

NOTEBOOKS = Path(__file__).resolve().parents[2] / "notebooks"
CHECKS = {  # run in the notebook's kernel, after its last cell
    "table_to_panel": """
assert 1 <= len(result.panel) <= 5 and result.report.is_file()
assert scores.loc["raymeta", "mean"] > 0.9 and agreement >= 0.85
""",
    "comparing_optimizers": """
assert medians.loc["classic-f1", "lgwo"] < 1e-6 * medians.loc["classic-shifted-f1", "lgwo"]
assert (medians["l-shade"] < medians["random"]).all()
assert set(results.read_table("runs.csv")["evaluations"]) == {500}
""",
    "own_optimizer_in_tune": """
assert abs(found.x - 2).max() < 0.2
assert (len(trials), trials.num_errors) == (12, 0) and held_out > 0.9
""",
}


def read(name):
    return nbformat.read(NOTEBOOKS / f"{name}.ipynb", as_version=4)


def test_every_notebook_is_checked_and_stored_without_outputs():
    assert {path.stem for path in NOTEBOOKS.glob("*.ipynb")} == set(CHECKS)
    assert not any(cell.get("outputs") for name in CHECKS for cell in read(name).cells)


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.ray] * ("tune" in name)) for name in CHECKS]
)
def test_notebook_runs(name, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    notebook = read(name)
    notebook.cells.append(nbformat.v4.new_code_cell(f"{CHECKS[name]}print('checked')"))
    NotebookClient(notebook, timeout=600, resources={"metadata": {"path": tmp_path}}).execute()
    assert "checked" in notebook.cells[-1].outputs[-1].text

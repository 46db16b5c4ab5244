import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import raymeta
from raymeta.cli import main
from tests.results.test_typeset import compiled, needs_latex

FIGURES = {"convergence", "boxes", "targets", "diversity", "exploration", "time"}


def figures(path):
    return {
        file.stem: "".join(ElementTree.parse(file).getroot().itertext())
        for file in path.glob("figures/*.svg")
    }


def test_the_command_writes_every_table_and_figure(tmp_path, capsys):
    study = "--optimizers de --problems cec2021-f1,sphere --runs 7 --evaluations 900 --workers 1"
    with pytest.raises(SystemExit, match="0"):
        main(["compare", *study.split(), "--out", str(tmp_path)])
    lines = capsys.readouterr().out.splitlines()
    assert lines[2].split()[:3] == ["random", "2.00", "2/0/0"]
    assert lines[-1] == f"Report: {tmp_path / 'report.html'}"
    assert set(figures(tmp_path)) == FIGURES | {"critical-difference", "centre-bias", "landscape"}
    assert {file.stem for file in tmp_path.glob("figures/*.pdf")} == set(figures(tmp_path))
    assert b"/Type3" not in (tmp_path / "figures/boxes.pdf").read_bytes()
    means = (tmp_path / "tables/means.md").read_text().splitlines()
    assert means[0] == "| Problem |  | de | random |"
    assert re.sub(r"\d", "0", means[4]) == "|  | median | **0.00E+00** | 0.00E+00 + |"
    assert means[8:10] == ["| +/=/- |  |  | 2/0/0 |", "| Mean rank |  | **1.00** | 2.00 |"]
    for table in ("summary", "tests", "ranks", "means", "centre_bias"):
        assert {file.suffix for file in tmp_path.glob(f"tables/{table}.*")} == {".csv", ".md", ".tex"}
    assert "Over 2 problems, de has the best mean rank" in (tmp_path / "report.html").read_text()


@pytest.mark.filterwarnings("error")
def test_awkward_names_and_values(tmp_path):
    name = "=<script>$\\x$"
    flat = raymeta.Problem(lambda x: np.zeros(len(x)), [(0, 1)], name=name)
    endless = raymeta.Problem(lambda x: np.full(len(x), np.inf), [(0, 1)], name="007")
    options = {"runs": 1, "evaluations": 5, "workers": 1, "diagnostics": False}
    folder = raymeta.compare({name: "de", "None": "gwo"}, [flat, endless], out=tmp_path, **options)
    assert "<script>" not in (tmp_path / "report.html").read_text()
    assert name in figures(tmp_path)["boxes"]
    assert "\n'=<script>" in (tmp_path / "runs.csv").read_text()
    assert "share the best mean rank" in folder.read_json("summary.json")["finding"]


def test_random_search_alone_on_one_problem(tmp_path):
    folder = raymeta.compare(
        "random", "branin", runs=2, evaluations=9, workers=1, diagnostics=False, out=tmp_path
    )
    assert set(figures(tmp_path)) == FIGURES
    assert "nothing to compare" in folder.read_json("summary.json")["finding"]


@pytest.mark.slow
@pytest.mark.filterwarnings("error")
def test_fronts_designs_and_hopeless_constraints(tmp_path):
    never = raymeta.Problem(lambda x: x[:, 0], [(0, 1)], name="never", constraints=lambda x: x + 1)
    empty = raymeta.Problem(
        lambda x: x, [(0, 1)] * 2, objectives=["a", "$b"], reference_point=[1, 1], constraints=lambda x: x + 1
    )
    options = {"runs": 2, "evaluations": 120, "workers": 1, "diagnostics": False}
    raymeta.compare("nsga2", ["dtlz2", "spring", never, empty], out=tmp_path, **options)
    page = (tmp_path / "report.html").read_text()
    assert "f3" in figures(tmp_path)["front"] and "$b" in figures(tmp_path)["front-2"]
    assert "continuous number of coils" in page and "(1.1, 1.1, 1.1)" in page and "wire diameter" in page


def test_list_names_every_optimizer_and_suite(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["list"])
    assert {*raymeta.optimizers.NAMES, "cec2021", "classic-shifted", "weights"} <= set(
        capsys.readouterr().out.split()
    )


def test_workers_need_no_heavy_library():
    heavy = {"torch", "sklearn", "pandas", "matplotlib", "opfunu"}
    code = f"import sys, raymeta.studies.compare; print(*sorted({heavy} & set(sys.modules)))"
    assert (
        subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
        == "\n"
    )


@pytest.mark.slow
@needs_latex
def test_a_study_with_every_kind_of_table_compiles(tmp_path):
    pytest.importorskip("ioh")
    published = pd.DataFrame({"problem": ["bbob-f1", "spring"], "jSO error": [1e-3, 1e-4]})
    names = {"My_50%&$Co": "scipy:Powell", "DE": "de:population=5|10"}
    options = {"dim": 2, "runs": 2, "evaluations": 100, "workers": 1, "diagnostics": False}
    raymeta.compare(names, "bbob-f1,spring", include=published, out=tmp_path, **options)
    assert {"sensitivity", "fixed-targets"} <= set(figures(tmp_path))
    assert {"designs", "ert", "sensitivity"} <= {file.stem for file in tmp_path.glob("tables/*.tex")}
    assert "Overfull" not in compiled(tmp_path / "report.tex")

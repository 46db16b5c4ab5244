import re
import shutil
import subprocess

import pytest

from raymeta.results.typeset import Cell, Table, latex_text, to_latex, to_markdown

needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
AWKWARD = "[a]|<b>\n_1 & \\input{y} 5% #^~"


def compiled(file):
    """The log of a run without errors."""
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "-no-shell-escape", file.name]
    run = subprocess.run(command, cwd=file.parent, capture_output=True, text=True, errors="replace")
    assert run.returncode == 0, run.stdout
    return run.stdout


def large_table():
    names = [AWKWARD, "*\N{GREEK SMALL LETTER LAMDA}-Lévy--粒子", "mealpy:GWO.OriginalGWO:population=30" * 2]
    names += [f"WOA{number}" for number in range(12)]
    cells = [Cell("-1.23E+45", bold=True, mark="+")] * len(names)
    groups = [[[Cell(f"*f{number}"), *cells]] * 3 for number in range(30)]
    return Table(["Problem", *names], groups, footer=[[Cell("Mean rank"), *cells]], note=AWKWARD)


def test_names_stay_text():
    table = Table(["name", "mean"], [[[Cell(AWKWARD), Cell("1.5", bold=True, mark="+")]]])
    assert to_markdown([table]).splitlines()[2] == r"| \[a\]\|\<b\> \_1 \& \\input{y} 5% #^\~ | **1.5** + |"
    assert latex_text("$x_1$ & \\input{y} 5%") == r"\$x\_1\$ \& \textbackslash{}input\{y\} 5\%"
    assert latex_text("é\N{GREEK SMALL LETTER ALPHA}²") == r"\'{e}$\alpha$$^2$"


def test_every_cell_is_in_one_block_of_each_layout():
    wide, narrow = to_latex([large_table()]).split("a narrow page")
    assert wide.count("1.23E+45") == narrow.count("1.23E+45") == 15 * 91
    assert wide.count("Mean rank") < narrow.count("Mean rank")


@pytest.mark.slow
@needs_latex
def test_a_wide_and_long_table_compiles_alone_and_fits_a_plain_article(tmp_path):
    latex = to_latex([large_table()])
    (tmp_path / "table.tex").write_text(latex)
    assert "Overfull" not in compiled(tmp_path / "table.tex")

    (tmp_path / "table.tex").write_text(
        latex.replace(r"\par\noindent", r"\typeout{width \the\wd0}\par\noindent")
    )
    (tmp_path / "paper.tex").write_text(
        r"\documentclass{article}\begin{document}\input{table}\typeout{after}\end{document}"
    )
    log = compiled(tmp_path / "paper.tex")
    assert "after" in log and "Overfull" not in log
    assert 250 < max(map(float, re.findall(r"width ([\d.]+)pt", log))) <= 345

"""A results folder -> report.html and figures/."""

import re
from importlib import import_module
from os import PathLike
from pathlib import Path

from raymeta.errors import UserError
from raymeta.report.figures import style, to_svg
from raymeta.report.page import render
from raymeta.results.folder import open_results

REPORT = "report.html"
_KINDS = ("fit", "compare", "paper")  # each is a module here with `build(folder) -> Page`


def write_report(path: str | PathLike[str]) -> Path:
    """Build the report of the study in the folder `path`, from that folder alone, and return its path."""
    folder = open_results(Path(path))
    kind = folder.study["kind"]
    if kind not in _KINDS:
        raise UserError(f"{folder.path} holds a study of kind {kind!r}, which has no report.")
    with style():
        page = import_module(f"raymeta.report.{kind}").build(folder)
        svgs = {chart.name: to_svg(chart.figure, chart.name) for chart in page.charts}
    report = folder.path / REPORT
    outdated = _figures_of(report) - set(svgs)
    for name, svg in svgs.items():
        folder.write_text(f"figures/{name}.svg", svg)
    folder.write_text(REPORT, render(page, svgs))
    for name in outdated:
        (folder.path / "figures" / f"{name}.svg").unlink(missing_ok=True)
    return report


def _figures_of(report: Path) -> set[str]:
    """The figures of an earlier report. Other files in figures/ are the user's, and stay."""
    page = report.read_text(encoding="utf-8", errors="replace") if report.is_file() else ""
    return set(re.findall(r'<a href="figures/([\w.-]+)\.svg"', page))

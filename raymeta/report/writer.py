"""A results folder -> report.html and figures/."""

import copy
import re
from importlib import import_module
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from raymeta.engine.plan import call, gather
from raymeta.engine.runner import run_plan
from raymeta.engine.workers import Workers
from raymeta.errors import UserError
from raymeta.report.figures import style, to_pdf, to_svg
from raymeta.report.page import Page, render
from raymeta.results.folder import ResultsFolder, open_results
from raymeta.search.live_report import WRITER as SEARCH_WRITER
from raymeta.search.storage import is_search

REPORT = "report.html"
# By kind of study, the module with its `build(folder) -> Page`.
_BUILDERS = {
    "fit": "raymeta.report.fit",
    "compare": "raymeta.report.compare",
    "evolve": "raymeta.report.evolve",
    "paper": "raymeta.papers.report",
}


def write_report(path: str | PathLike[str], *, pool: Workers | None = None) -> Path:
    """Build a study's report again, from its results folder alone.

    Parameters
    ----------
    path : str or path-like
        The results folder.
    pool : optional
        The workers of a running study, which then draw the figures side by side.

    Returns
    -------
    pathlib.Path
        The path of `report.html`.

    Examples
    --------
    >>> from raymeta import compare
    >>> _ = compare("de", "sphere", runs=6, evaluations=1000, diagnostics=False, workers=1, out="de")
    >>> write_report("de").name
    'report.html'
    """
    if is_search(path):
        return import_module(SEARCH_WRITER).write_search_report(Path(path).expanduser())
    folder = open_results(Path(path))
    kind = folder.study["kind"]
    if kind not in _BUILDERS:
        raise UserError(f"{folder.path} holds a study of kind {kind!r}, which has no report.")
    builder = _BUILDERS[kind]
    if kind == "compare" and folder.earlier_release and not folder.has("summary.json"):
        builder = "raymeta.report.unfinished"  # it cannot be resumed, so this is all that there will be
    with style():
        page = import_module(builder).build(folder)
    return write_page(page, folder.path / REPORT, pool=pool)


def write_page(page: Page, report: Path, figures: str = "figures", pool: Workers | None = None) -> Path:
    """Write `page` as the file `report`, and its figures into the folder `figures` beside it."""
    plans = {chart.name: call(_draw, chart.figure, chart.name, page.with_pdf) for chart in page.charts}
    drawings = run_plan(gather(plans), pool=pool)
    folder = ResultsFolder(report.parent)
    outdated = _figures_of(report) - set(drawings)
    for name, text in page.files.items():
        folder.write_text(name, text)
    for name, drawing in drawings.items():
        folder.write_text(f"{figures}/{name}.svg", drawing.svg)
        if drawing.pdf is not None:
            folder.write_bytes(f"{figures}/{name}.pdf", drawing.pdf)
    svgs = {name: drawing.svg for name, drawing in drawings.items()}
    folder.write_text(report.name, render(page, svgs, figures))
    _remove_figures(folder.path / figures, outdated)
    return report


def remove_page(report: Path, figures: str) -> None:
    """Undo `write_page`."""
    folder = report.parent / figures
    _remove_figures(folder, _figures_of(report))
    report.unlink(missing_ok=True)
    if folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()


class _Drawing(NamedTuple):
    svg: str
    pdf: bytes | None


def _draw(figure: Figure, name: str, with_pdf: bool) -> _Drawing:
    if not figure.bbox_inches.get_points().flags.writeable:  # as arrays arrive from Ray
        figure = copy.deepcopy(figure)
    with style():
        return _Drawing(to_svg(figure, name), to_pdf(figure) if with_pdf else None)


def _remove_figures(folder: Path, names: set[str]) -> None:
    for name in names:
        for suffix in ("svg", "pdf"):
            (folder / f"{name}.{suffix}").unlink(missing_ok=True)


def _figures_of(report: Path) -> set[str]:
    """The figures of an earlier report. Other files in figures/ are the user's, and stay."""
    page = report.read_text(encoding="utf-8", errors="replace") if report.is_file() else ""
    return set(re.findall(r'<a href="[^"/]*figures/([\w.-]+)\.svg"', page))

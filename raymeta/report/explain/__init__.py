"""The sections that `raymeta explain` adds to a fit's report, each from its tables in explain/."""

from raymeta.report.explain import expression, importance, pathways, survival
from raymeta.report.outcomes import View
from raymeta.report.page import Section
from raymeta.results.folder import ResultsFolder

_PARTS = {
    "importance": importance,
    "expression": expression,
    "survival": survival,
    "pathways": pathways,
}


def sections(folder: ResultsFolder, view: View) -> list[Section]:
    return [
        module.section(folder, folder.read_json(f"explain/{part}.json"), view.summary)
        for part, module in _PARTS.items()
        if folder.has(f"explain/{part}.json")
    ]

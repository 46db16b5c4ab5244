"""The sections that `raymeta explain` adds to a fit's report, each from its tables in explain/."""

from raymeta.report.explain import association, expression, importance, pathways, survival
from raymeta.report.outcomes import View
from raymeta.report.page import Section
from raymeta.results.folder import ResultsFolder

_ANALYSES = {
    "importance": importance,
    "expression": expression,
    "association": association,
    "survival": survival,
    "pathways": pathways,
}


def sections(folder: ResultsFolder, view: View) -> list[Section]:
    return [
        module.section(folder, folder.read_json(f"explain/{name}.json"), view)
        for name, module in _ANALYSES.items()
        if folder.has(f"explain/{name}.json")
    ]

"""The page of a comparison, section by section."""

from dataclasses import replace

from raymeta.analysis.case import families
from raymeta.report.compare import curves, diagnostics, fronts, results, sensitivity, tables, typeset
from raymeta.report.compare.study import Study
from raymeta.report.page import Block, Chart, Details, Facts, Notes, Page, Section
from raymeta.results.folder import ResultsFolder
from raymeta.wording import counted

PROBLEMS_A_FIGURE = 12
OTHER_FILES = {
    "fronts.csv": "has each run's front",
    "iohanalyzer.zip": "holds the BBOB runs, for IOHanalyzer",
    **dict.fromkeys(["cec2017/", "cec2021/", "cec2022/"], "has the competition's result files"),
}


def build(folder: ResultsFolder) -> Page:
    study = Study(folder)
    low, high = study.checkpoints[:, -1].min(), study.checkpoints[:, -1].max()
    sections = [_standings(study), _results(study)]
    if study.has_table("sensitivity"):
        sections.append(_sensitivity(study))
    sections += [_progress(study), _behaviour(study)]
    if "diagnostics" in study.summary:
        sections.append(_centre_bias(study))
    page = Page(
        title=f"{counted(len(study.names), 'optimizer')} on {counted(len(families(study.cases)), 'problem')}",
        lead=study.summary["finding"],
        tiles={
            "Runs of each on each problem": folder.study["settings"]["runs"],
            "Evaluations a run": f"{low:,}" if low == high else f"{low:,} to {high:,}",
            "Seconds of search, in all": study.runs["seconds"].sum(),
        },
        sections=[*sections, _method(study)],
        with_pdf=True,
    )
    return replace(page, attachments=typeset.attachments(study, page.charts))


def _standings(study: Study) -> Section:
    ranking = study.summary["ranking"]
    blocks: list[Block] = [Notes(study.summary["notes"], warning=True), tables.standings(study)]
    if ranking["test"]:
        caption = f"Mean ranks. By {ranking['test']} of any difference among them, p = {ranking['p']:.2g}."
        if (study.ranks["outcome"] == "tie").any():
            caption += f" Dots on the bar join {study.reference} to those not clearly different from it."
        blocks.append(Chart("critical-difference", results.critical_difference(study), caption))
    return Section("Standings", blocks)


def _results(study: Study) -> Section:
    several = len(study.cases) > 1
    held_out = (
        "Means on held-out rows, with a 95% interval for the first score. The baselines are tuned linear "
        "models, on every feature and on a panel from an F-test or the lasso."
    )
    boxes = (
        "Each run's result. Boxes span the middle half of the runs, and lines reach the best and the worst. "
        "Logarithmic axes show anything under 1e-8 at 1e-8."
    )
    tests = f"{study.reference} against each rival: adjusted p-values, and effects, positive where it leads."
    blocks: list[Block] = [tables.means(study)] if several else []
    if study.on_data:
        blocks.append(tables.from_file(study, "held_out", held_out))
    blocks += _by_problem(study, "boxes", results.boxes, boxes)
    front = "The front of each optimizer's run with the median hypervolume. Lower is better on every axis."
    numbers = [number for number, case in enumerate(study.cases) if case.objectives]
    for count, number in enumerate(numbers, 1):
        blocks.append(Chart(f"front-{count}" if count > 1 else "front", fronts.fronts(study, number), front))
    if study.has_table("designs"):
        designs = [tables.from_typeset(each, "designs") for each in typeset.designs(study)]
        blocks.append(Details("The best designs", designs))
    details: list[Block] = [tables.from_file(study, "summary")]
    if len(study.names) > 1:
        details.append(tables.from_file(study, "tests", tests))
    folded: list[Block] = [Details("Statistics and tests, problem by problem", details)]
    return Section("Results", blocks + (folded if several else details))


def _sensitivity(study: Study) -> Section:
    caption = "The mean result for each value of a parameter."
    if len(study.cases) > 1:
        caption = "The rank of each value; 1 is best. Pale lines are problems, and dots their mean."
    blocks: list[Block] = [Chart("sensitivity", sensitivity.sensitivity(study), caption)]
    blocks += [tables.from_typeset(each, "sensitivity") for each in typeset.sensitivity(study)]
    return Section("Sensitivity", blocks)


def _progress(study: Study) -> Section:
    own = ""
    if study.on_data:
        own += " On data this is the search's own fitness on training rows, which is no result."
    if any(case.constrained for case in study.cases):
        own += " Only feasible points count."
    if any(case.objectives for case in study.cases):
        own += " Hypervolume here is that of every point so far, and so above that of the front reported."
    convergence = f"The best so far: the median run, in a band that holds the middle half of the runs.{own}"
    targets = (
        "The share of targets reached, over all runs and problems. A problem's 50 targets are evenly spaced "
        f"in log error, from a typical first point to the best that any run found.{own}"
    )
    blocks = _by_problem(study, "convergence", curves.convergence, convergence)
    blocks.append(Chart("targets", curves.targets(study), targets))
    if study.hits is not None:
        fixed = "The share of BBOB's 51 fixed targets, from 100 to 1e-8, reached over all runs and functions."
        times = [tables.from_typeset(each, "ert") for each in typeset.running_times(study)]
        blocks += [
            Chart("fixed-targets", curves.fixed_targets(study), fixed),
            Details("Expected running times", times),
        ]
    return Section("Progress", blocks)


def _behaviour(study: Study) -> Section:
    diversity = "The agents' mean distance from their median, as a share of the box; median of all runs."
    exploration = (
        "Exploration is diversity as a share of its peak in the run, and exploitation the rest; mean of all "
        "runs. A lone agent has neither."
    )
    times = "Median time, the objective's included. Iterations differ in size, so compare evaluations."
    blocks: list[Block] = [
        Chart("diversity", curves.diversity(study), diversity),
        Chart("exploration", curves.exploration(study), exploration),
        Chart("time", results.times(study), times),
    ]
    if study.has_table("complexity"):
        blocks.append(tables.from_file(study, "complexity", typeset.COMPLEXITY))
    return Section("Behaviour and cost", blocks)


def _centre_bias(study: Study) -> Section:
    about, table = study.summary["diagnostics"], study.table("centre_bias")
    bias = (
        "The same function with its optimum at the origin and moved away: median error of "
        f"{about['runs']} runs of up to {table['evaluations'].max():,} evaluations in {about['dim']} "
        "dimensions. A coloured line marks an optimizer that is drawn to the origin."
    )
    landscape = (
        f"One short search of {about['landscape']} in two dimensions. Darker ground is lower, points run "
        "from early (white) to late (red), the star is the best found, and the cross is the origin."
    )
    blocks: list[Block] = [
        Chart("centre-bias", diagnostics.centre_bias(study, table), bias),
        Details("The errors", [tables.from_file(study, "centre_bias")]),
        Chart("landscape", diagnostics.landscape(study), landscape),
    ]
    return Section("Centre bias and landscape", blocks)


def _method(study: Study) -> Section:
    record = study.folder.study
    facts = {"Seed": f"{record['settings']['seed']}. Run by run, all optimizers get the same seed."}
    if study.on_data:
        share = record["settings"]["test_share"]
        for name, reading in (study.summary.get("readings") or {"": study.summary["reading"]}).items():
            size = f"{reading['samples']:,} samples and {reading['features']:,} features."
            facts[f"Data {name}".strip()] = " ".join([size, *reading["notes"]])
        facts["Splits"] = (
            f"Each run holds out another {share:.0%} of the rows, stratified and with groups kept whole. "
            "Preprocessing, filtering and the search see only the rest."
        )
    facts |= {f"Problem {name}": text for name, text in study.summary.get("definitions", {}).items()}
    facts |= {f"Optimizer {name}": text for name, text in study.summary.get("labels", {}).items()}
    if "instance" in study.runs:
        instances = study.runs["instance"].dropna().astype(int)
        facts["BBOB"] = f"Instances {instances.min()} to {instances.max()}. runs.csv gives each run's."
    if "source" in study.runs:
        sources = study.runs.dropna(subset="source").groupby("optimizer", sort=False)["source"].first()
        facts |= {f"Optimizer {name}": f"Included from {source}" for name, source in sources.items()}
    files = [
        "runs.csv has a row a run, solutions.csv what each found, and tables/ every table as CSV, Markdown "
        f"and LaTeX. {typeset.DOCUMENT} gathers the tables and figures."
    ]
    files += [f"{name} {content}." for name, content in OTHER_FILES.items() if study.folder.has(name)]
    facts["Files"] = " ".join(files)
    facts["Versions"] = ", ".join(f"{name} {version}" for name, version in record["versions"].items())
    return Section("Method", [Facts(facts)])


def _by_problem(study: Study, name: str, draw: curves.Grid, caption: str) -> list[Block]:
    """One figure for each dozen problems. Those after the first are folded away."""
    count = len(study.cases)
    charts: list[Block] = [
        Chart(
            f"{name}-{start // PROBLEMS_A_FIGURE + 1}" if start else name,
            draw(study, range(start, min(start + PROBLEMS_A_FIGURE, count))),
            caption,
        )
        for start in range(0, count, PROBLEMS_A_FIGURE)
    ]
    folded = Details(counted(count - PROBLEMS_A_FIGURE, "more problem"), charts[1:])
    return [charts[0], folded] if charts[1:] else charts

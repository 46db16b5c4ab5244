"""What each part of a paper's job found, in a sentence."""

from raymeta.analysis.case import Case
from raymeta.analysis.verdict import MODEL
from raymeta.papers.parts import SUMMARY, Part
from raymeta.report.page import Estimate
from raymeta.results.folder import ResultsFolder

SIMPLE = "logistic"  # the baseline that a finding names


def finding(job: ResultsFolder, part: Part) -> str:
    folder = part.open(job)
    if part.kind == "fit":
        return _of_fit(folder, part)
    if part.kind == "tasks":
        return _of_tasks(folder)
    return folder.read_json(SUMMARY)["finding"]


def _of_fit(folder: ResultsFolder, part: Part) -> str:
    scores = folder.read_json(SUMMARY)["scores"]
    ours = Estimate(**scores[MODEL]["balanced_accuracy"])
    simple = Estimate(**scores[SIMPLE]["balanced_accuracy"])
    return _beside_baseline(
        f"{part.method} has a held-out balanced accuracy of {ours.value} ({ours.interval})",
        f"{simple.value} ({simple.interval})",
    )


def _of_tasks(folder: ResultsFolder) -> str:
    summary = folder.read_json(SUMMARY)
    reference = summary["reference"]
    case = Case(**summary["cases"][0])
    means = folder.read_table("tables/held_out.csv").set_index(["optimizer", "problem"])[case.column]
    by_task = means.xs(reference).map("{:.3f}".format)
    if len(by_task) == 2:
        score = " and ".join(f"{mean} with {task}" for task, mean in by_task.items())
    elif by_task.nunique() == 1:
        score = by_task.iloc[0]
    else:
        score = f"{by_task.min()} to {by_task.max()}, depending on the task"
    return _beside_baseline(
        f"{reference} has a mean {case.measure} of {score}", f"{means.xs(SIMPLE).iloc[0]:.3f}"
    )


def _beside_baseline(ours: str, simple: str) -> str:
    return f"{ours}. Class-weighted logistic regression on every feature has {simple}."

"""What each part of a paper's job found, in a sentence."""

from collections.abc import Mapping
from typing import Any

from raymeta.analysis.verdict import MODEL
from raymeta.report.page import Estimate
from raymeta.results.folder import ResultsFolder, open_results

Part = Mapping[str, Any]  # an entry of `parts` in the job's summary.json
SIMPLE = "logistic"  # the baseline that a finding names


def finding(job: ResultsFolder, name: str, part: Part) -> str:
    folder = open_results(job.path / name)
    summary = folder.read_json("summary.json")
    if part["kind"] == "functions":
        return summary["finding"]
    measure, ours, simple = _of_fit(summary) if part["kind"] == "fit" else _of_tasks(folder, summary)
    method = part.get("method") or summary["reference"]
    return (
        f"{method} has a {measure} of {ours}. "
        f"Class-weighted logistic regression on every feature has {simple}."
    )


def _of_fit(summary: Mapping[str, Any]) -> tuple[str, str, str]:
    ours, simple = (Estimate(**summary["scores"][each]["balanced_accuracy"]) for each in (MODEL, SIMPLE))
    return (
        "held-out balanced accuracy",
        f"{ours.value} ({ours.interval})",
        f"{simple.value} ({simple.interval})",
    )


def _of_tasks(folder: ResultsFolder, summary: Mapping[str, Any]) -> tuple[str, str, str]:
    case, held_out = summary["cases"][0], folder.read_table("tables/held_out.csv")
    means = held_out.set_index(["optimizer", "problem"])[case["column"]]
    ours = means.xs(summary["reference"]).map("{:.3f}".format)
    if len(ours) == 2:
        text = " and ".join(f"{mean} with {task}" for task, mean in ours.items())
    else:
        text = ours.iloc[0] if ours.nunique() == 1 else f"{ours.min()} to {ours.max()}, depending on the task"
    return f"mean {case['measure']}", text, f"{means.xs(SIMPLE).iloc[0]:.3f}"

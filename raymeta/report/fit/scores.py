"""The scores of a fit beside its baselines'."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from raymeta.analysis.metrics import AVERAGES, METRICS
from raymeta.analysis.verdict import BETTER, MODEL, PRIMARY, UNCLEAR, WORSE
from raymeta.report.figures import COLOURS, GREY, draw_intervals, name_ticks, new_figure
from raymeta.report.page import Block, Chart, Details, Estimate, Facts, Notes, Section, Table

TITLES = {metric: metric.replace("_", " ").capitalize() for metric in METRICS} | {
    "false_positive_rate": "False-positive rate",
    "mcc": "MCC",
    "auc": "AUC",
    "brier": "Brier score",
}
_MODELS = {
    MODEL: "the panel and the tuned classifier",
    "majority": "ignores the features: guessing",
    "logistic": "logistic regression on every feature",
    "filter-logistic": "logistic regression on the features that an F-test ranks best",
    "random-forest": "a random forest",
    "batch-only": "knows only each sample's batch",
    "kept-only": "uses only the columns given to --keep",
}
_MEANINGS = {
    "Balanced accuracy": "the share of a class that is recognised, averaged over the classes",
    "Sensitivity": "the share of a class that is recognised",
    "Specificity": "the share of the other samples that are not taken for it",
    "Precision": "the share of the samples taken for a class that belong to it",
    "AUC": "how often a member of a class gets a higher probability than another sample; 0.5 is guessing",
    "MCC": "the correlation of predictions and truth; 0 is guessing",
    "Brier score": "the mean squared error of the probabilities; lower is better",
}
_OUTCOMES = {BETTER: f"{MODEL} wins", WORSE: "the baseline wins", UNCLEAR: UNCLEAR}


def section(summary: Mapping[str, Any]) -> Section:
    scores, tested = summary["scores"], summary["tested"]
    averages = {
        f"{average} average": {metric: scores[MODEL][f"{average}_{metric}"] for metric in METRICS}
        for average in AVERAGES
    }
    per_class = [*list(summary["per_class"][MODEL].items())[:50], *averages.items()]
    plain = (
        "AUC and F1 are averages over the classes."
        if summary["positive"] is None
        else f"The positive class is {summary['positive']}."
    )
    blocks: list[Block] = [
        Notes(summary["notes"], warning=True),
        f"All models were tested on the same {tested['samples']:,} samples from {tested['patients']:,} "
        f"patients, each held out from all selection and training. Ranges are 95% intervals. {plain}",
        _beside_baselines(summary),
        _balanced_accuracies(scores),
        _leads(summary["comparisons"]),
        Details("Every metric, for each class and averaged", [_all_metrics("Class", per_class)]),
        Details("Every metric, for each model", [_all_metrics("Model", list(scores.items()))]),
        Details(
            "What the models and the metrics are",
            [Facts({name: _MODELS[name] for name in scores if name in _MODELS}), Facts(_MEANINGS)],
        ),
    ]
    return Section("Scores beside the baselines", blocks)


def _beside_baselines(summary: Mapping[str, Any]) -> Table:
    extra = ("f1", "mcc") if summary["positive"] is None else ("sensitivity", "specificity")
    compared, rows = (PRIMARY, "accuracy", "auc", *extra), []
    for model, scores in summary["scores"].items():
        lead = summary["comparisons"].get(model)
        row = {"Model": model} | {TITLES[metric]: Estimate(**scores[metric]) for metric in compared}
        rows.append(
            row
            | {
                f"Lead of {MODEL}": Estimate(lead["mean"], lead["low"], lead["high"], "+.3f")
                if lead
                else None,
                "Verdict": _OUTCOMES[lead["outcome"]] if lead else None,
            }
        )
    return Table(pd.DataFrame(rows), bold={(0, column) for column in range(len(compared) + 1)})


def _all_metrics(heading: str, rows: list[tuple[str, Mapping[str, Any]]]) -> Table:
    cells = [
        {heading: name} | {TITLES[metric]: Estimate(**scores[metric], pattern=".2f") for metric in METRICS}
        for name, scores in rows
    ]
    return Table(pd.DataFrame(cells), file="summary.json", limit=len(cells))


def _balanced_accuracies(scores: Mapping[str, Any]) -> Chart:
    figure, axes = new_figure(height=0.8 + 0.3 * len(scores))
    estimates = pd.DataFrame([each[PRIMARY] for each in scores.values()])
    draw_intervals(axes, estimates, [COLOURS[0] if model == MODEL else GREY for model in scores])
    name_ticks(axes.yaxis, list(scores))
    axes.set_xlabel("Balanced accuracy")
    return Chart("scores", figure, "Balanced accuracy on held-out samples.")


def _leads(comparisons: Mapping[str, Any]) -> Chart:
    figure, axes = new_figure(height=1.1 + 0.3 * len(comparisons))
    shades = {BETTER: COLOURS[2], WORSE: COLOURS[1], UNCLEAR: GREY}
    estimates = pd.DataFrame(list(comparisons.values()))
    draw_intervals(axes, estimates, [shades[outcome] for outcome in estimates["outcome"]], reference=0)
    name_ticks(axes.yaxis, list(comparisons))
    axes.set_xlabel(f"Lead of {MODEL} in balanced accuracy")
    return Chart("differences", figure, "Paired differences. A range that crosses 0 is no clear difference.")

"""The scores of a fit beside its baselines'."""

import pandas as pd

from raymeta.analysis.verdict import BATCH_ONLY, BETTER, KEPT_ONLY, MODEL, UNCLEAR, WORSE
from raymeta.report.figures import COLOURS, GREY, draw_intervals, name_ticks, new_figure
from raymeta.report.outcomes import TITLES, View
from raymeta.report.outcomes.base import spoken
from raymeta.report.page import Block, Chart, Details, Estimate, Facts, Notes, PageTable, Section

BASELINES = {
    "majority": "always predicting the largest class",
    "mean": "always predicting the training mean",
    "kaplan-meier": "one Kaplan-Meier curve for everyone",
    "logistic": "L2-penalised logistic regression on every feature",
    "ridge": "ridge regression on every feature",
    "ridge-cox": "ridge Cox regression on every feature",
    "filter-logistic": "logistic regression on the features that an F-test ranks best",
    "lasso": "a linear model on features chosen by the lasso",
    "lasso-cox": "lasso Cox regression",
    "gradient-boosting": "gradient boosting",
    "random-forest": "a random forest",
    BATCH_ONLY: "a model of the batch alone",
    KEPT_ONLY: "a linear model of the covariates alone",
}
_OUTCOMES = {BETTER: f"{MODEL} wins", WORSE: "the baseline wins", UNCLEAR: UNCLEAR}


def section(view: View) -> Section:
    summary, tested = view.summary, view.summary["tested"]
    models = {MODEL: "the panel and its model"}
    models |= {name: BASELINES[name] for name in summary["scores"] if name in BASELINES}
    blocks: list[Block] = [
        Notes(summary["notes"], warning=True),
        f"All models were tested on the same {tested['samples']:,} samples from {tested['patients']:,} "
        f"patients, each held out from all selection and training. {view.remark} Ranges are 95% intervals.",
        _beside_baselines(view),
        _primary_scores(view),
        _leads(view),
        *view.more_scores(),
        Details("What the models and the metrics are", [Facts(models), Facts(view.meanings)]),
    ]
    return Section("Scores beside the baselines", blocks)


def _beside_baselines(view: View) -> PageTable:
    rows = []
    for model, scores in view.summary["scores"].items():
        lead = view.summary["comparisons"].get(model)
        rows.append(
            {"Model": model}
            | {TITLES[metric]: view.estimate(metric, scores[metric]) for metric in view.compared}
            | {f"Lead of {MODEL}": lead and Estimate.of(lead, "+.3f")}
            | {"Verdict": lead and _OUTCOMES[lead["outcome"]]}
        )
    return PageTable(pd.DataFrame(rows), bold={(0, column) for column in range(len(view.compared) + 1)})


def _primary_scores(view: View) -> Chart:
    scores = view.summary["scores"]
    figure, axes = new_figure(height=0.8 + 0.3 * len(scores))
    estimates = pd.DataFrame([each[view.primary] for each in scores.values()], dtype=float)
    draw_intervals(axes, estimates, [COLOURS[0] if model == MODEL else GREY for model in scores])
    name_ticks(axes.yaxis, list(scores))
    axes.set_xlabel(TITLES[view.primary])
    return Chart("scores", figure, f"{TITLES[view.primary]} on held-out samples.")


def _leads(view: View) -> Chart:
    comparisons = view.summary["comparisons"]
    figure, axes = new_figure(height=1.1 + 0.3 * len(comparisons))
    shades = {BETTER: COLOURS[2], WORSE: COLOURS[1], UNCLEAR: GREY}
    rows = pd.DataFrame(list(comparisons.values()))
    estimates = rows[["mean", "low", "high"]].astype(float)
    draw_intervals(axes, estimates, [shades[outcome] for outcome in rows["outcome"]], reference=0)
    name_ticks(axes.yaxis, list(comparisons))
    axes.set_xlabel(f"Lead of {MODEL} in {spoken(view.primary)}")
    return Chart("differences", figure, "Paired differences. A range that crosses 0 is no clear difference.")

"""An external cohort's scores. A fit's report shows them for `--validate-on`, and that of `predict` too."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import pandas as pd

from raymeta.analysis.verdict import FORMULA, KEPT_ONLY, MODEL
from raymeta.report.fit import patients
from raymeta.report.outcomes import TITLES, View, view_of
from raymeta.report.outcomes.base import Tables
from raymeta.report.page import Block, Chart, Details, Estimate, Notes, PageTable, Section
from raymeta.wording import counted, in_words

_MODELS = {MODEL: "the final model", FORMULA: "the printed formula", KEPT_ONLY: "the covariates alone"}
_CALIBRATIONS_SHOWN = 24


def section(fitted: View, predictions: Tables, conditions: Sequence[str]) -> Section:
    """The cohort of `--validate-on`, which met the `conditions`."""
    view = view_of(fitted.summary["validation"])
    blocks: list[Block] = [
        f"The samples with {in_words(conditions)} were kept out of the whole fit. {view.summary['verdict']}",
        *scores(view, fitted),
        *patients.subgroups(view),
        *view.predictions(predictions),
    ]
    if view.summary["notes"]:
        blocks.append(Details("How this cohort was read", [Notes(view.summary["notes"])]))
    # The held-out folds have figures of the same names.
    blocks = [
        replace(block, name=f"validation-{block.name}") if isinstance(block, Chart) else block
        for block in blocks
    ]
    return Section("Validation", blocks)


def scores(view: View, fitted: View) -> list[Block]:
    """Each model's scores on the cohort beside the fit's own, their differences and their calibration."""
    tested = view.summary["tested"]
    scored = [(_MODELS[model], view.summary, model) for model in view.summary["scores"]]
    scored.append(("for comparison, the fit's held-out samples", fitted.summary, MODEL))
    rows = [
        {"Scored": name, "Samples": summary["tested"]["samples"]}
        | {
            TITLES[metric]: view.estimate(metric, summary["scores"][model][metric])
            for metric in view.compared
        }
        for name, summary, model in scored
    ]
    text = (
        f"The fit's final model was applied, unchanged, to {counted(tested['samples'], 'sample')} from "
        f"{counted(tested['patients'], 'patient')}. {view.remark} Ranges are 95% intervals."
    )
    if view.summary["within_sites"]:
        text += " Scores are formed within each of the cohort's sites, and averaged."
    return [
        text,
        PageTable(pd.DataFrame(rows), bold={(0, column) for column in range(len(rows[0]))}),
        *_differences(view),
        _calibration(view),
    ]


def _differences(view: View) -> Iterator[PageTable]:
    rows = [
        {
            "The final model less": _MODELS[model],
            "Metric": TITLES[metric] + (" (lower is better)" if metric == "brier" else ""),
            "Difference": Estimate.of(difference, "+.3f"),
            "p": difference["p"],
        }
        for model, differences in view.summary["differences"].items()
        for metric, difference in differences.items()
    ]
    if rows:
        yield PageTable(pd.DataFrame(rows), "Differences on the same patients, paired.")


def _calibration(view: View) -> PageTable:
    rows = [
        {
            "Calibration of": _MODELS[model],
            "Class": line["label"],
            "Intercept": Estimate.of(line["intercept"], "+.3f"),
            "Slope": Estimate.of(line["slope"], ".2f"),
        }
        for model, lines in view.summary["calibration"].items()
        for line in lines
    ]
    caption = (
        f"The intercept is {view.intercept}: above 0 the predictions are too low, and below 0 too high. "
        "With a slope below 1 they are too extreme, and above 1 too timid."
    )
    return PageTable(pd.DataFrame(rows).dropna(axis=1), caption, limit=_CALIBRATIONS_SHOWN)


def method_sentences(view: View) -> Iterator[str]:
    """For a paper, from the cohort's `view`."""
    summary, tested = view.summary, view.summary["tested"]
    samples = counted(tested["samples"], "sample")
    if tested["patients"] < tested["samples"]:
        samples += f" from {counted(tested['patients'], 'patient')}"
    yield f"For validation, the final model was applied without refitting or recalibration to {samples}."
    if summary["unmeasured"]:
        yield f"The cohort lacked {in_words(summary['unmeasured'], limit=5)}, which took the training mean."
    if summary["within_sites"]:
        yield "Its scores were computed within each site, and averaged by the sites' sizes."
    if summary["differences"]:
        others = in_words(_MODELS[model] for model in summary["differences"])
        yield f"The model was compared with {others} by paired differences."
    yield f"Calibration was assessed by its slope and its intercept, which is {view.intercept}."
    if summary["subgroups"]:
        yield f"The cohort was also scored within subgroups of {patients.subgroup_columns(view)}."
    yield "The 95% confidence intervals take patients as the independent units."

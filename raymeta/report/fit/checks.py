"""The further tests of a fit: the gain over kept columns, each site or subgroup, and shuffled outcomes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from raymeta.analysis.verdict import BETTER, KEPT_ONLY, MODEL, UNCLEAR, WORSE, outcome_of
from raymeta.report.figures import COLOURS, GREY, new_figure
from raymeta.report.fit import patients
from raymeta.report.outcomes import TITLES, View
from raymeta.report.outcomes.base import spoken
from raymeta.report.page import Chart, Estimate, PageTable, Section, p_text
from raymeta.wording import counted, in_words

_FINDINGS = {BETTER: "does better than", WORSE: "does worse than", UNCLEAR: "is not clearly better than"}


def sections(view: View, settings: Mapping[str, Any]) -> list[Section]:
    found = []
    if view.summary["gain_over_kept"]:
        found.append(_gain(view, settings["data"]["keep"]))
    if view.summary["batches"]:
        found.append(_sites(view, settings["data"]["batch"]))
    if view.summary["subgroups"]:
        found.append(Section("Subgroups", patients.subgroups(view)))
    if view.summary["permutations"]:
        found.append(_permutations(view))
    return found


def _gain(view: View, kept: list[str]) -> Section:
    scores, gains = view.summary["scores"], view.summary["gain_over_kept"]
    rows = [
        {
            "Metric": TITLES[metric] + (" (lower is better)" if metric == "brier" else ""),
            "Kept columns alone": view.estimate(metric, scores[KEPT_ONLY][metric]),
            "With the panel": view.estimate(metric, scores[MODEL][metric]),
            "Difference": Estimate.of(gain, "+.3f"),
            "p": gain["p"],
        }
        for metric, gain in gains.items()
    ]
    gain = gains[view.primary]
    finding = _FINDINGS[outcome_of(gain)]
    text = (
        f"The panel {finding} a linear model of {in_words(kept)} alone: the difference in "
        f"{spoken(view.primary)} is {Estimate.of(gain, '+.3f')}. Both were scored on the same held-out "
        "samples, and the differences are paired."
    )
    return Section("The gain over the kept columns", [text, PageTable(pd.DataFrame(rows))])


def _sites(view: View, column: str) -> Section:
    sites = view.summary["batches"]
    text = (
        f"Each value of {column} was held out in turn, and predicted by a panel and a model from the others. "
        "A site's scores are those of its own samples, so they depend on its mix of outcomes. A dash marks a "
        "score that its samples cannot define."
    )
    names = [site["batch"] for site in sites]
    return Section(
        "One site at a time", [text, *patients.by_part(view, sites, names, heading="Held out", chart="sites")]
    )


def _permutations(view: View) -> Section:
    test = view.summary["permutations"]
    scores, observed = np.array(test["scores"], dtype=float), test["observed"]
    reached, known = round(test["p"] * (1 + len(scores))) - 1, scores[~np.isnan(scores)]
    figure, axes = new_figure(7.0, 2.8)
    axes.hist(known, bins=int(np.clip(np.sqrt(len(known)), 5, 40)), color=GREY, label="shuffled outcomes")
    if observed is not None:
        axes.axvline(observed, color=COLOURS[0], label=f"real outcomes, {p_text(test['p'])}")
    axes.set(xlabel=f"{TITLES[test['metric']]} on held-out samples", ylabel="Shuffles")
    axes.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    figure.legend(loc="outside upper center", ncols=2)
    text = (
        f"The whole procedure was run again on {counted(len(scores), 'shuffle')} of the outcomes among the "
        f"patients, and {reached or 'none'} of them scored as well as the real outcomes: {p_text(test['p'])}."
    )
    if not reached:
        text += " That is the smallest p that so many shuffles can give."
    return Section("Permutation test", [text, Chart("permutations", figure, "The permutation test.")])

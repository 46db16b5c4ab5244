"""The further tests of a fit: the gain over kept columns, each site held out, and shuffled outcomes."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from raymeta.analysis.verdict import BETTER, KEPT_ONLY, MODEL, UNCLEAR, WORSE, outcome_of
from raymeta.report.figures import COLOURS, GREY, INK, draw_intervals, new_figure, whole_ticks
from raymeta.report.outcomes import TITLES, View
from raymeta.report.outcomes.base import spoken
from raymeta.report.page import Block, Chart, Estimate, PageTable, Section, p_text
from raymeta.wording import counted, in_words

_SITES_DRAWN = 40
_FINDINGS = {BETTER: "does better than", WORSE: "does worse than", UNCLEAR: "is not clearly better than"}


def sections(view: View, settings: Mapping[str, Any]) -> list[Section]:
    found = []
    if view.summary["gain_over_kept"]:
        found.append(_gain(view, settings["data"]["keep"]))
    if view.summary["batches"]:
        found.append(_sites(view, settings["data"]["batch"]))
    if view.summary["permutations"]:
        found.append(_permutations(view))
    return found


def _gain(view: View, kept: list[str]) -> Section:
    scores, gains = view.summary["scores"], view.summary["gain_over_kept"]
    rows = [
        {
            "Metric": TITLES[metric] + " (lower is better)" * (metric == "brier"),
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
    counts = [name for name in ("samples", "patients", "events") if name in sites[0]]
    rows = [
        {"Held out": site["batch"]}
        | {name.capitalize(): site[name] for name in counts}
        | {title: view.estimate(metric, site[metric]) for metric, title in TITLES.items() if metric in site}
        for site in sites
    ]
    drawn = sites[:_SITES_DRAWN]
    estimates = [*(site[view.primary] for site in drawn), view.summary["scores"][MODEL][view.primary]]
    figure, axes = new_figure(7.0, 0.8 + 0.32 * len(estimates))
    draw_intervals(axes, pd.DataFrame(estimates, dtype=float), [COLOURS[0]] * len(drawn) + [INK])
    names = [f"{site['batch']} (n = {site['samples']:,})" for site in drawn]
    whole_ticks(
        axes.yaxis, [*names, "The sites' mean" if view.summary["within_sites"] else "All together"], width=44
    )
    axes.set_xlabel(TITLES[view.primary])
    cut = f" The first {len(drawn)} are drawn." * (len(drawn) < len(sites))
    blocks: list[Block] = [
        f"Each value of {column} was held out in turn, and predicted by a panel and a model from the others. "
        "A site's scores are those of its own samples, so they depend on its mix of outcomes. A dash marks a "
        "score that its samples cannot define.",
        Chart("sites", figure, f"{TITLES[view.primary]} at each held-out site, with 95% intervals.{cut}"),
        PageTable(pd.DataFrame(rows), file="summary.json"),
    ]
    return Section("One site at a time", blocks)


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
    ) + " That is the smallest p that so many shuffles can give." * (not reached)
    return Section("Permutation test", [text, Chart("permutations", figure, "The permutation test.")])

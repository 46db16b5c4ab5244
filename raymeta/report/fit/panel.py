"""The panel: how its size tells on the score, how often folds chose its features, and their stand-ins."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from raymeta.analysis.verdict import MODEL
from raymeta.errors import listing
from raymeta.report.figures import COLOURS, PALE, name_ticks, new_figure
from raymeta.report.outcomes import TITLES, View
from raymeta.report.page import Block, Chart, Details, PageTable, Section
from raymeta.report.sizes import size_chart
from raymeta.results.folder import ResultsFolder
from raymeta.wording import counted

_FEATURES_DRAWN = 30
_SURE = 0.5  # of replication


def section(folder: ResultsFolder, view: View) -> Section:
    summary = view.summary
    blocks = [*_selection(folder.read_table("panel.csv"), summary), *_stand_ins(summary), *_sizes(view)]
    return Section("The panel", blocks)


def _selection(panel: pd.DataFrame, summary: Mapping[str, Any]) -> list[Block]:
    panel = panel.sort_values(["final", "frequency"], ascending=False, kind="stable")
    columns = {
        "Feature": panel["feature"],
        "In the final panel": panel["final"].astype(bool),
        "Share of folds that chose it": panel["frequency"].astype(float),
    }
    has_replication = "replication" in panel and panel["replication"].notna().any()
    if has_replication:
        columns["Replication"] = panel["replication"].astype(float)
    table, size = PageTable(pd.DataFrame(columns), file="panel.csv", limit=100), len(summary["panel"])
    if (panel["frequency"] == 1).all() and len(panel) == size:
        text = f"Every fold, and the final model, used the same {counted(size, 'feature')}."
        return [text, table if size <= _FEATURES_DRAWN else Details("The features", [table])]
    return [
        f"The final panel of {size:,} was chosen on all samples. Each fold chose its own without its "
        "held-out samples, and the scores are those of the folds' panels. Their stability is "
        f"{summary['stability']:.2f}: 1 means that they are the same, 0 that they agree no more than random "
        "panels. A feature that few folds chose probably has substitutes.",
        *([_how_sure(panel, summary)] if has_replication else []),
        _frequencies(panel, has_replication),
        Details("Every feature that was chosen", [table]),
    ]


def _how_sure(panel: pd.DataFrame, summary: Mapping[str, Any]) -> str:
    shares = (
        panel[panel["final"].astype(bool)].dropna(subset="replication").set_index("feature")["replication"]
    )
    sure = shares[shares >= _SURE].sort_values(ascending=False, kind="stable").index
    found = "No feature reaches that, so these patients cannot say which features belong"
    if len(sure):
        found = f"{counted(len(sure), 'feature')} of {len(shares):,} reached that: {listing(list(sure))}"
    text = (
        "Folds share most of their patients, so they agree even on some chance features. Replication is the "
        "stricter test: the share of random halvings of the patients in which both halves chose the feature. "
        f"From {_SURE:.0%}, a feature would probably be chosen again in a new study. {found}."
    )
    if len(summary["panel"]) > summary["reading"]["features"] / 2:
        text += " But the panel holds most of the table's features, so any feature is often chosen."
    return text


def _frequencies(panel: pd.DataFrame, has_replication: bool) -> Chart:
    drawn = panel[panel["final"].astype(bool) | (panel["frequency"] >= 0.4)].head(_FEATURES_DRAWN)
    figure, axes = new_figure(7.5, 0.8 + 0.21 * len(drawn))
    shades = [COLOURS[0] if final else PALE for final in drawn["final"]]
    bars = axes.barh(range(len(drawn)), 100 * drawn["frequency"], color=shades, height=0.7)
    axes.bar_label(bars, fmt="{:.0f}%", padding=6, fontsize=8)
    name_ticks(axes.yaxis, list(drawn["feature"]), limit=48)
    axes.set(xlim=(-1, 108), ylim=(len(drawn) - 0.4, -0.6), xlabel="Folds that chose the feature (%)")
    caption = "Selection frequencies. Blue: in the final panel. Grey: left out, though often chosen."
    if has_replication:
        axes.scatter(
            100 * drawn["replication"], range(len(drawn)), s=22, color="white", edgecolors="black", zorder=3
        )
        caption += " Circles: replication."
    if len(drawn) == _FEATURES_DRAWN:
        caption += f" The first {_FEATURES_DRAWN} are drawn."
    return Chart("panel", figure, caption)


def _stand_ins(summary: Mapping[str, Any]) -> list[Block]:
    def described(other: Mapping[str, Any]) -> str:
        chosen = f", chosen by {other['frequency']:.0%} of folds" if other["frequency"] else ""
        return f"{other['feature']} ({other['correlation']:.2f}{chosen})"

    stand_ins = summary["stand_ins"]
    rows = [(name, "; ".join(map(described, others))) for name, others in stand_ins.items() if others]
    if not rows:
        has_others = bool(stand_ins) and len(summary["panel"]) < summary["reading"]["features"]
        none = "No feature outside the panel follows one inside it closely enough to stand in."
        return [none] if has_others else []
    caption = (
        "Stand-ins: features outside the panel that follow one inside it closely, and might replace it where "
        "it cannot be measured. To score a swap, fit the new panel with --features."
    )
    if len(rows) < len(stand_ins):
        caption += " The other features have none."
    return [PageTable(pd.DataFrame(rows, columns=["Feature", "Stand-ins (correlation)"]), caption)]


def _sizes(view: View) -> list[Block]:
    summary, sizes = view.summary, view.summary["sizes"]
    if len(sizes) < 2:
        return []
    metrics = [name for name in sizes[0] if name in TITLES]
    drawn = {
        metric: pd.DataFrame([each[metric] | {"size": each["features"]} for each in sizes], dtype=float)
        for metric in metrics
        if metric != "brier"
    }
    chart = size_chart(
        drawn,
        "Each fold predicts its held-out samples from the first features of its own order, with a linear "
        "model, trees or their average. The diamond is the whole procedure, at the folds' mean size.",
        {
            metric: (summary["panel_sizes"][MODEL], summary["scores"][MODEL][metric]["mean"])
            for metric in drawn
        },
    )
    rows = [
        {"Most features": each["size"], "Mean features": each["features"]}
        | {TITLES[metric]: view.estimate(metric, each[metric]) for metric in metrics}
        for each in sizes
    ]
    return [chart, Details("The score at each size", [PageTable(pd.DataFrame(rows))])]

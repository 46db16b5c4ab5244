"""The report of `raymeta fit`: the finding first, then the evidence."""

from collections.abc import Mapping
from typing import Any, Literal

import pandas as pd

from raymeta.analysis.verdict import BETTER, MODEL, WORSE
from raymeta.report import explain
from raymeta.report.figures import COLOURS, PALE, name_ticks, new_figure
from raymeta.report.fit import outcomes, predictions, reading, scores, search
from raymeta.report.page import Block, Chart, Details, Estimate, Page, Section, Table
from raymeta.results.folder import ResultsFolder

_FEATURES_DRAWN = 30


def build(folder: ResultsFolder) -> Page:
    study, summary = folder.study, folder.read_json("summary.json")
    title, tiles, scored, predicted = (_classes if "classes" in summary else outcomes.parts)(folder, summary)
    sections = [
        scored,
        reading.section(summary["reading"]),
        *predicted,
        _panel(folder.read_table("panel.csv"), summary),
        *search.sections(folder, summary),
        *explain.sections(folder, summary),
    ]
    versions = ", ".join(f"{name} {version}" for name, version in study["versions"].items())
    return Page(
        title=title,
        lead=summary["verdict"],
        sections=sections,
        tiles=tiles | {"Features in the panel": len(summary["panel"])},
        tone=_tone(summary["comparisons"]),
        footer=f"Made with {versions}. Every setting is in study.json.",
    )


def _classes(folder: ResultsFolder, summary: Mapping[str, Any]) -> outcomes.Parts:
    ours = summary["scores"][MODEL]
    shown = [
        "balanced_accuracy",
        "auc",
        *(["accuracy"] if summary["positive"] is None else ["sensitivity", "specificity"]),
    ]
    tiles: dict[str, object] = {
        scores.TITLES[metric]: Estimate(**ours[metric], pattern=".2f") for metric in shown
    }
    return _title(summary["classes"]), tiles, scores.section(summary), [predictions.section(folder, summary)]


def _title(classes: list[str]) -> str:
    if len(classes) > 5 or sum(map(len, classes)) > 70:
        return f"A panel to tell {len(classes)} classes apart"
    return f"A panel to tell apart {', '.join(classes[:-1])} and {classes[-1]}"


def _tone(comparisons: Mapping[str, Any]) -> Literal["neutral", "good", "warning"]:
    found = {name: each["outcome"] for name, each in comparisons.items()}
    guesses = {found[name] for name in ("majority", "mean", "kaplan-meier") if name in found}
    if WORSE in found.values() or guesses - {BETTER}:
        return "warning"
    return "good" if set(found.values()) == {BETTER} else "neutral"


def _panel(panel: pd.DataFrame, summary: Mapping[str, Any]) -> Section:
    panel = panel.sort_values(["final", "frequency"], ascending=False, kind="stable")
    table = Table(
        pd.DataFrame(
            {
                "Feature": panel["feature"],
                "In the final panel": panel["final"].astype(bool),
                "Share of folds that chose it": panel["frequency"].astype(float),
            }
        ),
        file="panel.csv",
        limit=100,
    )
    size = len(summary["panel"])
    if (panel["frequency"] == 1).all() and len(panel) == size:
        text = f"Every fold, and the final model, used the same {size:,} feature{'s' * (size != 1)}."
        return Section(
            "The panel", [text, table if size <= _FEATURES_DRAWN else Details("The features", [table])]
        )
    blocks: list[Block] = [
        f"The final panel of {size:,} was chosen on all samples. Each fold chose its own without its "
        "held-out samples, and the scores are those of the folds' panels. Their stability is "
        f"{summary['stability']:.2f}: 1 means that they are the same, 0 that they agree no more than random "
        "panels. A feature that few folds chose probably has substitutes.",
        _frequencies(panel),
        Details("Every feature that was chosen", [table]),
    ]
    return Section("The panel", blocks)


def _frequencies(panel: pd.DataFrame) -> Chart:
    drawn = panel[panel["final"].astype(bool) | (panel["frequency"] >= 0.4)].head(_FEATURES_DRAWN)
    figure, axes = new_figure(7.5, 0.8 + 0.21 * len(drawn))
    shades = [COLOURS[0] if final else PALE for final in drawn["final"]]
    bars = axes.barh(range(len(drawn)), 100 * drawn["frequency"], color=shades, height=0.7)
    axes.bar_label(bars, fmt="{:.0f}%", padding=3, fontsize=8)
    name_ticks(axes.yaxis, list(drawn["feature"]), limit=40)
    axes.set(xlim=(0, 108), ylim=(len(drawn) - 0.4, -0.6), xlabel="Folds that chose the feature (%)")
    caption = "Selection frequencies. Blue: in the final panel. Grey: left out, though often chosen."
    cut = f" The first {_FEATURES_DRAWN} are drawn." if len(drawn) == _FEATURES_DRAWN else ""
    return Chart("panel", figure, caption + cut)

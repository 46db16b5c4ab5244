"""How the searches of a fit went, and what they chose."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from raymeta.report.figures import COLOURS, PALE, new_figure
from raymeta.report.fit.methods import ROUTES, SCALES, model_name
from raymeta.report.outcomes import View
from raymeta.report.page import Block, Chart, Details, Facts, PageTable, Section
from raymeta.results.folder import FINAL, ResultsFolder

_FOLDS_DRAWN = 10
_POINTS = 300


def sections(folder: ResultsFolder, view: View) -> list[Section]:
    selection, trials, epochs = (
        folder.read_table(name) if folder.has(name) else pd.DataFrame()
        for name in ("selection.csv", "trials.csv", "epochs.csv")
    )
    charts = []
    if not selection.empty:
        charts.append(_selection(selection))
    if not trials.empty:
        charts.append(_tuning(trials))
    if not epochs.empty:
        charts.append(_epochs(epochs))
    caution = (
        "These curves show whether the searches had settled. A search flatters its own best value, so none "
        "of them estimates how the model does on new samples."
    )
    blocks = _recipes(view)
    if charts:
        blocks += [caution, *charts]
    search = [Section("The search", blocks)] if blocks else []
    return [*search, _settings(folder.study["settings"], view, trials)]


def _recipes(view: View) -> list[Block]:
    summary = view.summary
    if not summary["chosen"]:
        return []
    sites = {f"repeat-0-fold-{site['fold']}": f"without {site['batch']}" for site in summary["batches"] or ()}
    names = {FINAL: "the final model"} | sites
    recipes = pd.DataFrame(summary["chosen"].values())
    columns = {"Fold": [names.get(part, part) for part in summary["chosen"]], "Features": recipes["size"]}
    columns |= {name.capitalize(): recipes[name] for name in ("scale", "route", "model")}
    words = SCALES | ROUTES | {model: model_name(view, model) for model in recipes["model"]}
    used = pd.unique(recipes[["scale", "route", "model"]].to_numpy().T.ravel())
    caption = (
        "The recipe that each fold took, judged on its own training samples. The held-out scores cover this "
        "choice."
    )
    return [
        PageTable(pd.DataFrame(columns), caption, file="summary.json", limit=26),
        Details("What these words mean", [Facts({word: words.get(word, word) for word in used})]),
    ]


def _parts(table: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    """The first folds, then the final model, which is so drawn on top."""
    parts = dict(iter(table.groupby("part", sort=False)))
    final = [(FINAL, parts.pop(FINAL))] if FINAL in parts else []
    return [*list(parts.items())[:_FOLDS_DRAWN], *final]


def _plot(axes: Axes, x: pd.Series, y: pd.Series, **style: Any) -> None:
    kept = np.unique(np.linspace(0, len(x) - 1, _POINTS).astype(int))
    axes.plot(x.to_numpy()[kept], y.to_numpy(dtype=float)[kept], marker="o" if len(x) == 1 else "", **style)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))


def _part_style(part: str) -> dict[str, Any]:
    return {"color": COLOURS[0], "linewidth": 2} if part == FINAL else {"color": PALE, "linewidth": 1.2}


def _selection(selection: pd.DataFrame) -> Chart:
    figure, axes = new_figure(height=3.0)
    for part, rows in _parts(selection):
        _plot(axes, rows["evaluations"], rows["best"], drawstyle="steps-post", **_part_style(part))
    axes.set(xlabel="Panels scored", ylabel="Best fitness so far (lower is better)")
    return Chart(
        "selection", figure, "Convergence of the search for a panel. Blue: the final model. Grey: the folds."
    )


def _tuning(trials: pd.DataFrame) -> Chart:
    figure, axes = new_figure(height=3.0)
    for part, rows in _parts(trials):
        best = pd.Series(np.fmin.accumulate(rows["loss"].to_numpy(dtype=float)))
        _plot(axes, best.index.to_series() + 1, best, drawstyle="steps-post", **_part_style(part))
    axes.set(xlabel="Candidates tried", ylabel="Best inner loss so far")
    return Chart(
        "convergence",
        figure,
        "Convergence of the search for settings. Blue: the final model. Grey: the folds.",
    )


def _epochs(epochs: pd.DataFrame) -> Chart:
    figure, axes = new_figure(height=3.0)
    part, rows = _parts(epochs)[-1]
    _plot(axes, rows["epoch"], rows["training_loss"], color=COLOURS[0], label="training")
    _plot(axes, rows["epoch"], rows["validation_loss"], color=COLOURS[1], label="inner validation")
    axes.set(xlabel="Epoch", ylabel="Loss")
    axes.legend(loc="upper right")
    whose = "the final model" if part == FINAL else part
    return Chart("epochs", figure, f"Loss per epoch of the best candidate for {whose}, over its inner folds.")


def _settings(settings: Mapping[str, Any], view: View, trials: pd.DataFrame) -> Section:
    blocks: list[Block] = []
    chosen = pd.DataFrame(view.summary["settings"])
    if not chosen.empty:
        chosen = chosen.rename(columns=_spoken)
        chosen.insert(0, "Member", range(1, len(chosen) + 1))
        model = model_name(view, view.summary["chosen"].get(FINAL, view.summary)["model"])
        what = f"Its {len(chosen)} tuned members, best first" if len(chosen) > 1 else "The tuned settings"
        blocks.append(PageTable(chosen, f"The final model is {model}. {what}:"))
    given = {_spoken(name): value for name, value in settings.items() if isinstance(value, str | int | float)}
    if not trials.empty:
        failed = int(trials["error"].notna().sum())
        given["Candidates"] = f"{len(trials):,} over all folds, of which {failed:,} failed; see trials.csv"
    return Section("Chosen settings", [*blocks, Facts(given)])


def _spoken(name: str) -> str:
    return name.replace("_", " ").capitalize()

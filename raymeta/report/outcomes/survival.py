"""Survival, as a reader sees it."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from raymeta.analysis.survival import above_median, kaplan_meier
from raymeta.analysis.survival_metrics import AtHorizon
from raymeta.analysis.verdict import KEPT_ONLY, MODEL
from raymeta.data.outcome_arrays import survival_array
from raymeta.report.figures import (
    COLOURS,
    FULL,
    GREY,
    HALF,
    colour,
    draw_bars,
    draw_diagonal,
    new_grid,
    safe_text,
    write_corner,
)
from raymeta.report.outcomes.base import TITLES, Tables, View
from raymeta.report.outcomes.decisions import decision_curve
from raymeta.report.outcomes.kaplan_meier import SHADES, draw_groups
from raymeta.report.page import Block, Chart, Estimate, PageTable, p_text
from raymeta.wording import in_words

_TIMED = ("uno_c", "auc", "brier")
_HORIZONS_DRAWN = 6


class SurvivalView(View):
    primary, guess = "c_index", "kaplan-meier"
    penalised, strata = "penalised Cox regression", "event and time"
    calibration = "the risk score's scale and the baseline hazard were estimated"
    intercept = "the shift in log hazard that makes the mean risk at the main horizon the observed one"
    harm = "Fall in Harrell's C"
    meanings: ClassVar[Mapping[str, str]] = {
        "Harrell's C": "of the pairs whose order of events is known, the share that the risk puts in that "
        "order; 0.5 is guessing",
        "Uno's C": "the same for events up to the horizon, weighted to make up for censoring",
        "AUC": "how often a patient with the event by the horizon has a higher risk than one without",
        "Brier score": "the mean squared error of the survival chance at the horizon; lower is better",
    }

    @property
    def aim(self) -> str:
        return "predict survival"

    @property
    def remark(self) -> str:
        events = self.summary["tested"]["events"]
        return f"{events:,} had the event. Uno's C, AUC and the Brier score are at {self._at()}."

    def _at(self, horizon: float | None = None) -> str:
        return f"{self.summary['time']} = {self.summary['horizon'] if horizon is None else horizon:g}"

    def tiles(self) -> dict[str, object]:
        at = f" at {self.summary['horizon']:g}"
        tiles = super().tiles().items()
        return {title + at * (title != TITLES[self.primary]): tile for title, tile in tiles}

    def predictions(self, tables: Tables) -> list[Block]:
        ours, horizon = tables[MODEL], self.summary["horizon"]
        state = AtHorizon.of(survival_array(ours["event"], ours["time"]), horizon)
        risks = {
            name: 1 - rows[f"survival_{horizon:.15g}"].to_numpy(dtype=float)
            for name, rows in tables.items()
            if name in (MODEL, KEPT_ONLY)
        }
        blocks: list[Block] = [self._risk_groups(ours[ours["repeat"] == 0])]
        if self.summary["scores"][MODEL]["auc"]["mean"] is not None:
            blocks.append(decision_curve(risks, state.case, f"the event by {self._at()}", state.weights))
        blocks.append(self._calibration())
        if len(self.summary["by_horizon"]) > 1:
            blocks.append(self._over_time())
        blocks.append(self._horizons())
        if ours["repeat"].any():
            blocks.append("The risk groups and the calibration are those of the first repeat.")
        return blocks

    def _risk_groups(self, rows: pd.DataFrame) -> Chart:
        found = self.summary["risk_groups"]
        sites = self.sites(rows) if "fold" in rows else None
        time, event = rows["time"].to_numpy(dtype=float), rows["event"].to_numpy() == 1
        if sites is None:
            high = (rows["risk_group"] == "high").to_numpy(dtype=bool)
            cut = "the median risk of the training patients, so these patients had no say in the cut"
        else:
            high, cut = above_median(rows["risk"].to_numpy(), sites), "the median risk of each held-out site"
        groups = {name: inside for name, inside in (("low", ~high), ("high", high)) if inside.any()}
        design_effect = len(rows) / self.effective_patients
        curves = {
            name: kaplan_meier(time[inside], event[inside], design_effect) for name, inside in groups.items()
        }
        figure = Figure(figsize=(HALF, 4.0))
        axes = figure.add_axes((0.14, 0.25, 0.82, 0.66))
        draw_groups(axes, curves, rows["time"].max() or 1.0, ticks=6)
        axes.set(xlabel=safe_text(self.summary["time"], 50), ylabel="Share free of the event")
        figure.text(0.02, 0.135, "At risk", fontsize=8)
        keys = [
            Line2D([], [], color=SHADES[name], label=f"{name} risk, {found[name]['events']:,} events")
            for name in groups
        ]
        figure.legend(handles=keys, loc="upper center", ncols=2)
        ratio, p = Estimate.of(found["hazard_ratio"], ".2f"), found["log_rank_p"]
        facts = [f"Hazard ratio {ratio}"] if ratio.interval else []
        facts += [] if p is None else [f"Log-rank {p_text(p)}"]
        early = [curve["survival"][curve["time"] <= 0.6 * time.max()] for curve in curves.values()]
        falls_low = any((survival < 0.15).any() for survival in early)
        write_corner(axes, "\n".join(facts), "upper right" if falls_low else "lower left")
        caption = (
            "Kaplan-Meier curves of the risk groups, with 95% bands. Ticks are censored patients. The groups "
            f"are cut at {cut}."
        )
        if found["stratified"]:
            caption += (
                " The curves pool the sites, while the ratio and the test compare patients of one site."
            )
        return Chart("risk-groups", figure, caption)

    def _calibration(self) -> Chart:
        horizons = self.summary["by_horizon"]
        drawn = [
            horizons[n]
            for n in np.unique(np.linspace(0, len(horizons) - 1, _HORIZONS_DRAWN).round().astype(int))
        ]
        figure, grid = new_grid(len(drawn), columns=3, height=3.3, width=HALF if len(drawn) == 1 else FULL)
        for axes, each in zip(grid, drawn, strict=True):
            predicted = [bin["predicted"] for bin in each["calibration"]]
            observed = pd.DataFrame([bin["observed"] for bin in each["calibration"]], dtype=float)
            draw_bars(axes, predicted, observed, COLOURS[0])
            top = min(1, 1.1 * np.nanmax([*predicted, *observed["high"], 0.01]))
            axes.set(xlim=(-0.02 * top, 1.02 * top), ylim=(-0.02 * top, 1.02 * top), xlabel="Predicted risk")
            axes.set_title(safe_text(f"Event by {self._at(each['horizon'])}", 44), fontsize=9)
            axes.locator_params(nbins=5)
            draw_diagonal(axes)
        for axes in grid[::3]:
            axes.set_ylabel("Observed risk (Kaplan-Meier)")
        slope = Estimate.of(self.summary["calibration_slope"], ".2f")
        write_corner(grid[0], f"Slope {slope}" if slope.interval else "Slope undefined")
        caption = (
            "Calibration in groups of rising risk, with 95% intervals. On the diagonal, risks mean what they "
            "say. The calibration slope is the Cox coefficient of the risk score, over all the follow-up: "
            "below 1 the risks are too extreme, and above 1 too timid."
        )
        return Chart("calibration", figure, caption)

    def _over_time(self) -> Chart:
        horizons, models = self.summary["by_horizon"], list(self.summary["scores"])[: len(COLOURS)]
        times = [each["horizon"] for each in horizons]
        figure, grid = new_grid(len(_TIMED), columns=len(_TIMED), height=3.2)
        shades = {model: colour(n) for n, model in enumerate(each for each in models if each != self.guess)}
        for axes, metric in zip(grid, _TIMED, strict=True):
            for model in models:
                rows = pd.DataFrame([each["scores"][model][metric] for each in horizons], dtype=float)
                line: dict[str, Any] = {"label": safe_text(model)} if axes is grid[0] else {}
                if model == MODEL:
                    draw_bars(axes, times, rows, COLOURS[0], zorder=3, **line)
                else:
                    dashes = "--" if model == self.guess else "-"
                    axes.plot(times, rows["mean"], dashes, color=shades.get(model, GREY), linewidth=1, **line)
            title = "Time-dependent AUC" if metric == "auc" else TITLES[metric]
            axes.set(xlabel=safe_text(self.summary["time"], 36), ylabel=title)
            axes.locator_params(nbins=5)
        if len(models) > 1:
            figure.legend(loc="outside lower center", ncols=min(len(models), 6))
        return Chart("horizons", figure, f"Scores at each horizon, with 95% intervals for {MODEL}.")

    def _horizons(self) -> PageTable:
        rows = [
            {"Horizon": f"{each['horizon']:g}", "Events by then": each["events"], "At risk": each["at_risk"]}
            | {TITLES[metric]: Estimate.of(each["scores"][MODEL][metric]) for metric in _TIMED}
            for each in self.summary["by_horizon"]
        ]
        return PageTable(pd.DataFrame(rows), f"The scores of {MODEL} at each horizon.")

    def sum_of(self, output: str) -> str:
        return "risk score"

    def formula_use(self) -> str:
        formula = self.summary["formula"]
        baselines = [
            f"{survival:.4g} at {horizon:g}"
            for horizon, survival in zip(formula["horizons"], formula["baseline_survival"], strict=True)
        ]
        return (
            "The risk score is a log hazard ratio. The chance of no event by a horizon is S to the power of "
            f"exp(risk score), where S is {in_words(baselines)}. A risk score above "
            f"{formula['risk_cut']:.4g} is high."
        )

    def outcome_sentence(self, reading: Mapping[str, Any]) -> str:
        outcome = reading["outcome"]
        return (
            f"The outcome was the time to an event ({outcome['time']}), with {outcome['events']:,} events "
            f"and {outcome['censored']:,} censored times."
        )

    def method_sentences(self, settings: Mapping[str, Any]) -> list[str]:
        horizons = in_words(f"{each:g}" for each in self.summary["horizons"])
        whose = "each held-out site" if self.summary["within_sites"] else "the training samples"
        compared = ", and compared within sites" if self.summary["risk_groups"]["stratified"] else ""
        return [
            "Cox models used Efron's method for ties.",
            f"Risk groups were cut at the median risk of {whose}{compared}.",
            "Uno's C, time-dependent AUC and the Brier score were computed at "
            f"{self.summary['time']} = {horizons}, with inverse probability of censoring weights; "
            "concordances and AUC were averaged over the folds.",
        ]

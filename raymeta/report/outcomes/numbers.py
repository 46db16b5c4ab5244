"""A number, as a reader sees it."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from raymeta.analysis.calibration import linear_slope
from raymeta.analysis.verdict import MODEL
from raymeta.report.figures import GREY, draw_diagonal, draw_points, new_figure, whole_name, write_corner
from raymeta.report.outcomes.base import Tables, View
from raymeta.report.page import Block, Chart, Estimate, cell_text

_POINTS = 20_000


class NumbersView(View):
    primary, guess, penalised, strata = "r2", "mean", "ridge regression", "quantiles of the outcome"
    calibration = "predictions were calibrated by a slope about the training mean"
    intercept = "the mean of observed less predicted values"
    harm = "Fall in R²"
    meanings: ClassVar[Mapping[str, str]] = {
        "R²": "the share of the outcome's variance that the predictions explain; 0 is guessing the mean",
        "RMSE": "the root of the mean squared error, in the outcome's unit; lower is better",
        "MAE": "the mean absolute error, in the outcome's unit; lower is better",
    }

    @property
    def name(self) -> str:
        return self.summary["target"]

    @property
    def aim(self) -> str:
        return f"predict {self.name}"

    @property
    def remark(self) -> str:
        return f"RMSE and MAE are in the unit of {self.name}."

    def estimate(self, metric: str, score: Mapping[str, Any], pattern: str = ".3f") -> Estimate:
        if metric == self.primary:
            return Estimate.of(score, pattern)
        return Estimate.of(score, "#.3g" if (score["high"] or 0) < 100 else ".3f")

    def predictions(self, tables: Tables) -> list[Block]:
        ours = tables[MODEL]
        observed, predicted = (ours[name].to_numpy(dtype=float) for name in ("observed", "predicted"))
        sites = self.sites(ours)
        slope = Estimate.of(linear_slope(predicted, observed, self.effective_patients, sites), ".2f")
        first = np.flatnonzero(ours["repeat"] == 0)
        drawn = np.random.default_rng(0).permutation(first)[:_POINTS]
        which = ""
        if len(first) < len(ours):
            which += " The points are those of the first repeat."
        if len(drawn) < len(first):
            which += f" A random {_POINTS:,} are drawn."
        if sites is not None:
            which += " The points pool the sites, while R² and the slope are within them."
        errors = observed - predicted
        low, high = np.quantile(errors, [0.025, 0.975])
        return [
            self._agreement(observed[drawn], predicted[drawn], slope, which),
            self._residuals(predicted[drawn], errors[drawn], (low, high), errors.mean()),
        ]

    def _agreement(self, observed: np.ndarray, predicted: np.ndarray, slope: Estimate, which: str) -> Chart:
        figure, axes = new_figure(height=4.2)
        draw_points(axes, observed, predicted)
        ends = (*axes.get_xlim(), *axes.get_ylim())
        name, limits = whole_name(self.name, 36), (min(ends), max(ends))
        axes.set(xlim=limits, ylim=limits, xlabel=f"Observed {name}", ylabel=f"Predicted {name}")
        draw_diagonal(axes)
        r2 = Estimate.of(self.summary["scores"][MODEL]["r2"], ".2f")
        write_corner(axes, f"R² {r2}\nCalibration slope {slope}")
        caption = (
            "Predicted against observed values. On the dashed line they agree. The calibration slope is that "
            "of observed on predicted: below 1 the predictions are too extreme, and above 1 too timid."
        )
        return Chart("predicted-observed", figure, caption + which)

    def _residuals(
        self, predicted: np.ndarray, errors: np.ndarray, limits: tuple[float, float], bias: float
    ) -> Chart:
        figure, axes = new_figure(height=4.2)
        draw_points(axes, predicted, errors)
        axes.axhline(0, color=GREY, linewidth=0.8, linestyle="--")
        for limit in limits:
            axes.axhline(limit, color=GREY, linewidth=0.8, linestyle=":")
        axes.set(
            xlabel=f"Predicted {whole_name(self.name, 36)}",
            ylabel="Residual (observed \N{MINUS SIGN} predicted)",
        )
        caption = (
            f"Residuals. Their mean is {cell_text(bias)}, and 95% lie between the dotted lines, from "
            f"{cell_text(limits[0])} to {cell_text(limits[1])}. A bend or a funnel shows where the model "
            "does worse."
        )
        return Chart("residuals", figure, caption)

    def sum_of(self, output: str) -> str:
        return output

    def formula_use(self) -> str:
        return f"The sum is the predicted {self.name}."

    def outcome_sentence(self, reading: Mapping[str, Any]) -> str:
        spread = "median {median:,.4g}, range {low:,.4g} to {high:,.4g}".format(**reading["outcome"])
        return f"The outcome was {self.name} ({spread})."

"""The decision curve, for the probability of a class or of an event by a horizon."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes

from raymeta.analysis.utility import net_benefit
from raymeta.report.figures import GREY, INK, colour, new_figure, safe_text
from raymeta.report.page import Chart

EXPLAINED = (
    "Net benefit is the true positives a patient, less the false positives weighted by the threshold's odds. "
    "A model is of use at thresholds where it lies above acting on everyone and on no one."
)


def draw_decisions(
    axes: Axes, risks: Mapping[str, np.ndarray], case: np.ndarray, weights: np.ndarray | float = 1
) -> None:
    """A line for each model's `risks` (rows,), as far as the first reaches."""
    end = float(np.clip(np.quantile(next(iter(risks.values())), 0.995), 0.05, 0.9))
    thresholds = np.linspace(0, end, 91)
    for index, (name, risk) in enumerate(risks.items()):
        benefit = net_benefit(risk, case, thresholds, weights)
        axes.plot(thresholds, benefit, color=colour(index), label=safe_text(name), zorder=4 - bool(index))
    everyone = net_benefit(np.ones(len(case)), case, thresholds, weights)
    axes.plot(thresholds, everyone, color=GREY, linewidth=1, linestyle="--", label="act on everyone")
    axes.axhline(0, color=INK, linewidth=0.8, label="act on no one")
    share = everyone[0] or 1
    axes.set(xlim=(0, end), ylim=(-0.15 * share, 1.12 * share))


def decision_curve(
    risks: Mapping[str, np.ndarray], case: np.ndarray, subject: str, weights: np.ndarray | float = 1
) -> Chart:
    figure, axes = new_figure(height=4.0)
    draw_decisions(axes, risks, case, weights)
    axes.set(xlabel="Threshold probability", ylabel="Net benefit")
    figure.legend(loc="outside lower center", ncols=2 if len(risks) > 1 else 3)
    return Chart("decision-curve", figure, f"Decision curve for {subject}. {EXPLAINED}")

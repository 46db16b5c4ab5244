"""A comparison's figures against the budget."""

from collections.abc import Callable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, PercentFormatter

from raymeta.analysis import running_times, trajectories
from raymeta.report.compare.study import Study, few_ticks, is_first_column, on_suitable_scale
from raymeta.report.figures import FULL, colour, new_figure, new_grid, plain_log_ticks, safe_text

Grid = Callable[[Study, Sequence[int]], Figure]  # a panel for each of the numbered cases


def convergence(study: Study, numbers: Sequence[int]) -> Figure:
    figure, panels = new_grid(len(numbers), columns=3, height=2.3 if len(numbers) > 3 else 3.6)
    for number, axes in zip(numbers, panels, strict=True):
        _converge(axes, study, number)
    figure.supxlabel("Evaluations", fontsize=9)
    study.add_legend(figure, list(study.recorded_rows()), "outside upper center")
    return figure


def _converge(axes: Axes, study: Study, number: int) -> None:
    case, counts = study.cases[number], study.checkpoints[number]
    rows = study.recorded_rows(case)
    bands = np.array([_quartiles(study.curves[each]) for each in rows.values()])
    if case.optimum is not None:
        bands = np.where(np.abs(bands - case.optimum) < trajectories.SOLVED, 0, bands - case.optimum)
    elif case.higher_is_better and not case.test_share:
        bands = -bands
    shown = counts >= counts[-1] / 200  # the first few points would take up most of the axis
    bands, logarithmic = on_suitable_scale(bands[..., shown], linear=bool(case.objectives))
    for name, (low, middle, high) in zip(rows, bands, strict=True):
        axes.plot(counts[shown], middle, **study.line_style(name))
        if name in study.colours:
            axes.fill_between(counts[shown], low, high, color=study.colours[name], alpha=0.13, linewidth=0)
    few_ticks(axes, "y", logarithmic)
    axes.set(title=study.titles[number], xlim=(0, counts[-1]), xticks=[0, counts[-1] // 2, counts[-1]])
    if not study.shares_measure or is_first_column(axes):
        axes.set_ylabel("search's own fitness" if case.test_share else safe_text(case.measure))
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))


def _quartiles(curves: np.ndarray) -> np.ndarray:
    """(3, checkpoints). Beside an infinite value there is nothing to interpolate."""
    if np.isfinite(curves).all():
        return np.quantile(curves, [0.25, 0.5, 0.75], axis=0)
    return np.quantile(curves, [0.25, 0.5, 0.75], axis=0, method="nearest")


def targets(study: Study) -> Figure:
    reached = np.empty(study.curves.shape)
    for case in study.cases:
        # Each resplit of a data set is a problem with a fitness of its own.
        recorded = study.runs.loc[np.concatenate(list(study.recorded_rows(case).values()))]
        for rows in recorded.groupby("run" if case.test_share else "problem").groups.values():
            reached[rows] = trajectories.targets_reached(study.curves[rows], case.optimum)
    everywhere = set(study.ranks.dropna(subset="mean_rank")["optimizer"])
    figure, axes = _over_budget(
        study,
        {
            name: reached[rows].mean(axis=0)
            for name, rows in study.recorded_rows().items()
            if name in everywhere
        },
    )
    axes.set(xscale="log", ylim=(0, 1), ylabel="Targets reached")
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    plain_log_ticks(axes.xaxis)
    return figure


def fixed_targets(study: Study) -> Figure:
    """BBOB's distribution of running times, with a panel for each dimension."""
    assert study.hits is not None
    traced = study.runs[~np.isnan(study.hits[:, 0])]
    by_dim = traced.groupby("dim")
    figure, panels = new_grid(len(by_dim), columns=3, height=3.6 if len(by_dim) == 1 else 2.8)
    for axes, (dim, runs) in zip(panels, by_dim, strict=True):
        evaluations = np.geomspace(1, runs["evaluations"].max(), 120)
        for name, rows in runs.groupby("optimizer").groups.items():
            shares = running_times.share_reached(study.hits[rows], evaluations)
            axes.plot(evaluations / dim, shares, **study.line_style(str(name)))
        axes.set(title=f"{dim} dimensions", xscale="log", xlabel="Evaluations a dimension", ylim=(0, 1))
        axes.set_ylabel("Targets reached" if is_first_column(axes) else "")
        axes.yaxis.set_major_formatter(PercentFormatter(1))
        plain_log_ticks(axes.xaxis)
    names = [name for name in study.names if name in set(traced["optimizer"])]
    study.add_legend(figure, names, "outside upper center")
    return figure


def diversity(study: Study) -> Figure:
    medians = {name: np.median(study.diversity[rows], axis=0) for name, rows in study.recorded_rows().items()}
    figure, axes = _over_budget(study, medians)
    axes.set(ylabel="Diversity", xlim=(0, None), ylim=(0, None))
    return figure


def _over_budget(study: Study, lines: dict[str, np.ndarray]) -> tuple[Figure, Axes]:
    """A line an optimizer, against evaluations, or their share where problems differ in budget."""
    figure, axes = new_figure(FULL, 3.4)
    same = (study.checkpoints == study.checkpoints[0]).all()
    for name, line in lines.items():
        axes.plot(study.checkpoints[0] if same else _budget_shares(study), line, **study.line_style(name))
    axes.set_xlabel("Evaluations" if same else "Share of the budget")
    study.add_legend(figure, list(lines), "outside right upper")
    return figure, axes


def _budget_shares(study: Study) -> np.ndarray:
    return np.median(study.checkpoints / study.checkpoints[:, -1:], axis=0)


def exploration(study: Study) -> Figure:
    shares = trajectories.exploration(study.diversity)
    spent = _budget_shares(study)
    recorded = study.recorded_rows()
    count = len(recorded)
    figure, panels = new_grid(count, columns=4 if count <= 12 else 6, height=1.6 if count > 4 else 2.4)
    for axes, (name, rows) in zip(panels, recorded.items(), strict=True):
        defined = shares[rows][~np.isnan(shares[rows, -1])]
        explored = defined.mean(axis=0) if len(defined) else np.full(len(spent), np.nan)
        lines = [
            *axes.plot(spent, explored, color=colour(0)),
            *axes.plot(spent, 1 - explored, "--", color=colour(1)),
        ]
        axes.set(title=safe_text(name, 20), xlim=(0, 1), ylim=(-0.03, 1.03))
        axes.set_xticks([0, 1], ["0", "100%"])
        axes.set_yticks([0, 1], ["0", "100%"] if is_first_column(axes) else ["", ""])
    figure.legend(lines, ["Exploration", "Exploitation"], loc="outside upper center", ncols=2)
    figure.supxlabel("Budget spent", fontsize=9)
    return figure

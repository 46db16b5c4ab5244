"""The figure of how results depend on a parameter."""

from matplotlib.figure import Figure

from raymeta.report.compare.study import Study, few_ticks, on_suitable_scale
from raymeta.report.figures import FULL, HALF, PALE, colour, new_grid, safe_text

COLUMNS = 3


def sensitivity(study: Study) -> Figure:
    """A panel for each parameter: ranks on several problems, or the mean result on one."""
    sweeps = study.table("sensitivity").groupby(["optimizer", "parameter"], sort=False)
    figure, panels = new_grid(len(sweeps), columns=COLUMNS, height=3, width=FULL if len(sweeps) > 1 else HALF)
    for axes, ((optimizer, parameter), rows) in zip(panels, sweeps, strict=True):
        values = list(rows["value"].unique())
        if len(study.cases) == 1:
            line, logarithmic = on_suitable_scale(rows["mean"].to_numpy())
            label = f"Mean {study.cases[0].measure}"
        else:
            ranks = rows.pivot(index="value", columns=["problem", "dim"], values="rank").loc[values]
            axes.plot(ranks.to_numpy(), color=PALE, linewidth=0.7)
            line, logarithmic = study.mean_ranks(rows, "value")[values].to_numpy(), False
            label = "Rank"
        axes.plot(line, "o-", color=colour(0))
        few_ticks(axes, "y", logarithmic)
        axes.set_xticks(range(len(values)), [safe_text(value, 12) for value in values])
        axes.set(title=safe_text(optimizer, 32), xlabel=safe_text(parameter), ylabel=safe_text(label, 32))
    return figure

"""raymeta compare"""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import raymeta
from raymeta.cli.data_options import flattened, reads_data
from raymeta.cli.options import Address, Out, Seed, Workers
from raymeta.cli.summaries import print_table

if TYPE_CHECKING:
    from raymeta.results.folder import ResultsFolder


@reads_data()
def command(
    optimizers: Annotated[
        list[str],
        Option(
            metavar="NAMES",
            help="Such as Mine=module:Class,gwo,de:population=20|50,pycma. See `raymeta list`.",
        ),
    ],
    problems: Annotated[
        list[str],
        Option(metavar="NAMES", help="Suites or module:name; with --data: select, wrapper, tune, weights."),
    ] = ["cec2021"],  # noqa: B006
    dim: Annotated[list[int] | None, Option(help="The dimension; 10 by default. Repeat for more.")] = None,
    runs: Annotated[int | None, Option(help="Runs of each optimizer on each problem; 30 by default.")] = None,
    evaluations: Annotated[
        int | None, Option(help="Every run's budget. For functions the default is 10,000 a dimension.")
    ] = None,
    protocol: Annotated[
        bool,
        Option("--protocol", help="Take a CEC competition's runs and budget, and measure T0, T1 and T2."),
    ] = False,
    include: Annotated[
        list[str] | None,
        Option(metavar="PATHS", help="Results to set beside ours: other studies' folders, or tables."),
    ] = None,
    trial_timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="End a candidate after this long. It counts as worst.")
    ] = None,
    reference: Annotated[
        str | None,
        Option(metavar="NAME", help="The optimizer to test the others against. Default: the first."),
    ] = None,
    diagnostics: Annotated[bool, Option(help="Add the centre-bias check and the 2-D searches.")] = True,
    landscape: Annotated[
        str, Option(metavar="NAME", help="The problem of the 2-D searches.")
    ] = "rastrigin-shifted",
    data: Annotated[
        list[Path] | None,
        Option(
            metavar="FILE[:TARGET]", help="The table of the tasks on data. Repeat it to rank over several."
        ),
    ] = None,
    max_features: Annotated[
        str, Option(metavar="N|all", help="The most features that a task may use.")
    ] = "20",
    fitness: Annotated[
        str | None,
        Option(metavar="NAME", help="What select and wrapper minimise: a name or module:function."),
    ] = None,
    test_share: Annotated[float, Option(help="The share of --data that each run holds out.")] = 0.2,
    out: Out = None,
    seed: Seed = 0,
    workers: Workers = None,
    address: Address = None,
    **reading: Any,
) -> None:
    """Compare optimizers over many runs, with statistics, figures and a report."""
    print_outcome(raymeta.compare(**flattened(locals()), progress=True))


def print_outcome(folder: "ResultsFolder") -> None:
    """A short table, the finding and the report's path."""
    summary, ranks = folder.read_json("summary.json"), folder.read_table("tables/ranks.csv")
    table = ranks[["optimizer"]].copy()
    if len(summary["cases"]) == 1:
        results = folder.read_table("tables/summary.csv").set_index("optimizer").loc[ranks["optimizer"]]
        measure = summary["cases"][0]["measure"]
        for statistic, heading in (("mean", f"mean {measure}"), ("median", "median")):
            table[heading] = results[statistic].map("{:.4g}".format).replace("nan", "").to_numpy()
    else:
        table["mean rank"] = ranks["mean_rank"].map("{:.2f}".format).replace("nan", "")
    if "feasible" in ranks:
        table["feasible"] = ranks["feasible"].map("{:.0%}".format, na_action="ignore")
    counts = ranks.filter(regex="^reference_").dropna().astype(int)
    outcomes = {row: f"{wins}/{ties}/{losses}" for row, wins, ties, losses in counts.itertuples()}
    table[f"{summary['reference']} wins/ties/loses"] = table.index.map(lambda row: outcomes.get(row, ""))
    table["seconds a run"] = ranks["seconds_per_run"].map("{:.3g}".format, na_action="ignore")

    print_table([list(table.columns), *table.fillna("").to_numpy().tolist()])
    print("", summary["finding"], *summary["notes"], f"Report: {folder.path / 'report.html'}", sep="\n")

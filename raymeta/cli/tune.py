"""raymeta tune"""

import math
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from raymeta.cli.options import Address, Out
from raymeta.errors import UserError

if TYPE_CHECKING:
    from raymeta.search.driver import Search


class Mode(StrEnum):
    min = "min"
    max = "max"


class Scope(StrEnum):
    last = "last"
    best = "best"


def command(
    arguments: Annotated[
        list[str],
        Argument(metavar="-- COMMAND...", help="With {NAME} for each setting. {trial} is a trial's number."),
    ],
    settings: Annotated[
        list[str],
        Option(
            "--set",
            metavar="NAME=RANGE",
            help="uniform(0,1), loguniform(1e-5,1), quniform(0,1,0.1), randint(1,5) for 1 to 4, "
            "lograndint(1,1000), qrandint(8,64,8) or choice(sgd,adam). Repeat it for more.",
        ),
    ],
    metric: Annotated[str, Option(metavar="NAME", help="As the command prints it, such as val_loss.")],
    mode: Annotated[
        Mode | None, Option(help="Default: max for a name such as accuracy, AUC or F1, and otherwise min.")
    ] = None,
    evaluations: Annotated[int, Option(min=1, help="Trials, those of earlier runs included.")] = 50,
    steps: Annotated[
        int | None,
        Option(min=1, help="How often a whole trial prints the metric. Poor ones stop early."),
    ] = None,
    scope: Annotated[Scope, Option(help="Which of its printed values a trial scores.")] = Scope.last,
    optimizer: Annotated[str, Option(metavar="NAME", help="See `raymeta list`.")] = "auto",
    cpus: Annotated[float, Option(help="The cores of each trial.")] = 1,
    gpus: Annotated[float, Option(min=0, help="The GPUs of each trial. With 0.5, two share one.")] = 0,
    trial_timeout: Annotated[
        float | None,
        Option("--trial-timeout", "--timeout", metavar="SECONDS", help="Fail a trial after this long."),
    ] = None,
    accept_edits: Annotated[
        bool, Option("--accept-edits", help="Go on with a search although its script has changed.")
    ] = False,
    out: Out = None,
    seed: Annotated[int, Option(min=0, help="Fixes the trials, if they run one at a time.")] = 0,
    workers: Annotated[
        int | None, Option(min=1, help="Trials at once. Default: as many as fit. 1 needs no Ray.")
    ] = None,
    address: Address = None,
) -> None:
    """Search the settings of any command that prints a metric."""
    from raymeta.search.directions import mode_by_name
    from raymeta.search.evaluator import check_seconds
    from raymeta.studies.scripts.study import ScriptSearch
    from raymeta.studies.scripts.template import Template

    check_seconds("`--trial-timeout`", trial_timeout)
    _check_amount("`--cpus`", cpus, least=0.01)
    _check_amount("`--gpus`", gpus, least=0)
    if not metric.strip():
        raise UserError("`--metric` needs the name that the command prints, such as val_loss.")
    asked = ScriptSearch(
        Template(arguments, settings),
        metric,
        mode=str(mode or mode_by_name(metric) or Mode.min),
        evaluations=evaluations,
        steps=steps,
        scope=str(scope),
        optimizer=optimizer,
        seed=seed,
        cpus=cpus,
        gpus=gpus,
        trial_timeout=trial_timeout,
        accept_edits=accept_edits,
    )
    folder = asked.folder(out)
    aim = "lowest" if asked.mode == Mode.min else "highest"
    print(f"Searching for the {aim} {metric}. Each trial's output is in {folder / 'logs'}.", file=sys.stderr)
    try:
        search = asked.run(folder, workers, address, progress=True)
    except KeyboardInterrupt:
        print(f"\nStopped. Finished trials are in {folder}; the same command resumes.", file=sys.stderr)
        raise
    _print_outcome(search, metric, folder)


def _check_amount(option: str, amount: float, least: float) -> None:
    is_share = least <= amount < 1
    is_whole = math.isfinite(amount) and amount >= 1 and amount == int(amount)
    if not (is_share or is_whole):  # as Ray demands
        raise UserError(f"{option} must be a whole number, or a share of one such as 0.5, not {amount:g}.")


def _print_outcome(search: "Search", metric: str, folder: Path) -> None:
    states = [str(trial.state) for trial in search.history]
    print(
        f"{len(states):,} trials: {states.count('complete'):,} complete, "
        f"{states.count('pruned'):,} stopped early, {states.count('failed'):,} failed."
    )
    best = search.best
    if best is not None:  # or else another process still runs the only sound trials
        print(f"Best: {metric} {best.value:.6g}, in trial {best.number}:\n    {best.details['command']}")
    print(f"Report: {folder / 'report.html'}")

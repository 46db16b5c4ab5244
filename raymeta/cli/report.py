from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import raymeta
from raymeta.errors import UserError

TUNE_STATE = "experiment_state-*.json"


def command(
    results: Annotated[
        Path, Argument(metavar="RESULTS", help="A study's results folder, or that of a Ray Tune experiment.")
    ],
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Where to put a Tune experiment's report.")
    ] = None,
    metric: Annotated[
        str | None, Option(metavar="NAME", help="A Tune experiment's metric. Default: its own.")
    ] = None,
    mode: Annotated[
        str | None,
        Option(metavar="min|max", help="Which is better. Default: what the experiment's files say."),
    ] = None,
) -> None:
    """Rebuild the report of a study or a search, or report on a Tune experiment."""
    if out is not None:
        from raymeta.tune.stored import store_experiment  # imports Ray

        store_experiment(results.expanduser(), out.expanduser(), metric, mode)
    elif metric or mode or any(results.expanduser().glob(TUNE_STATE)):
        raise UserError("A Tune experiment's report needs a folder of its own. Name one with `--out`.")
    print(raymeta.write_report(out or results))

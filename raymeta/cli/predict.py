import sys
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import raymeta
from raymeta.cli.data_options import Data, flattened, reads_data
from raymeta.cli.options import Results
from raymeta.cli.summaries import print_scores

_ALIGN = (
    "For data on another scale: standardize (to the training mean and spread), log (take log2), logged (skip "
    "the training transform) or none (use as is)."
)
_OUTCOME = ("target", "time", "event", "event_value", "labels", "classes", "group", "group_pattern")
_SAMPLES = ("where", "batch", "subgroups")


@reads_data(*_OUTCOME, *_SAMPLES, "sheet", "values", "orientation", "header", "decimal")
def command(
    results: Results,
    data: Data,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the CSV here instead of printing it.")
    ] = None,
    align: Annotated[str | None, Option(metavar="HOW", help=_ALIGN)] = None,
    fill_missing: Annotated[
        bool, Option("--fill-missing", help="Fill features that are absent or empty from the training data.")
    ] = False,
    **reading: Any,
) -> None:
    """Predict new samples with a fit's model; with --target, score it on them."""
    table = raymeta.predict(**flattened(locals()))
    messages = sys.stderr if out is None else sys.stdout
    for note in table.attrs["notes"]:
        print(f"Note: {note}", file=messages)
    if out is None:
        from raymeta.results.tables import to_csv

        to_csv(table, sys.stdout)
    else:
        print(f"Wrote {len(table):,} predictions to {out}")
    if "summary" in table.attrs:
        print_scores(table.attrs["summary"], messages)
        if out is None:
            print("Add --out FILE for a report with curves and calibration.", file=messages)
    if "report" in table.attrs:
        print(f"Report: {table.attrs['report']}")

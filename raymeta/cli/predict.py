import sys
from pathlib import Path
from typing import Annotated

from typer import Option

import raymeta
from raymeta.cli import data_options as reading
from raymeta.cli.options import Results
from raymeta.cli.summaries import print_scores


def command(
    results: Results,
    data: reading.Data,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="Write the CSV here instead of printing it.")
    ] = None,
    target: reading.Target = None,
    labels: reading.Labels = None,
    classes: reading.Classes = None,
    group: reading.Group = None,
    group_pattern: reading.GroupPattern = None,
    sheet: reading.Sheet = None,
    orientation: reading.Orientation = None,
    header: reading.Header = None,
    decimal: reading.Decimal = None,
    align: reading.Align = None,
    fill_missing: reading.FillMissing = False,
) -> None:
    """Predict new samples with a fit's model; with --target, score it on them."""
    table = raymeta.predict(**locals())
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

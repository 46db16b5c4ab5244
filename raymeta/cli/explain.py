from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import raymeta
from raymeta.cli.options import Address, Results, Workers
from raymeta.errors import UserError

_FEATURES_SHOWN = 5


def _option(metavar: str, text: str) -> Any:
    return Option(metavar=metavar, help=text, show_default=False)


def command(
    results: Results,
    files: Annotated[
        list[str] | None, Argument(metavar="[DATA]...", help="The files that were fitted, in the same order.")
    ] = None,
    data: Annotated[list[str] | None, _option("FILE", "The same as DATA.")] = None,
    labels: Annotated[Path | None, _option("FILE", "The fit's --labels file, if it has moved.")] = None,
    features: Annotated[Path | None, _option("FILE", "The fit's --features file, if it has moved.")] = None,
    patient_term: Annotated[
        bool, Option("--patient-term", help="Test the features within patients.")
    ] = False,
    covariate: Annotated[
        list[str] | None, _option("COLUMN", "Allow for this column in the features' tests. Repeatable.")
    ] = None,
    clinical: Annotated[
        Path | None, _option("FILE", "Table with outcomes and covariates. Default: the data file.")
    ] = None,
    clinical_sheet: Annotated[str | None, _option("NAME", "Its sheet, if it is a workbook.")] = None,
    clinical_id: Annotated[
        str | None, _option("COLUMN", "Its sample or patient ID. Default: the one that matches.")
    ] = None,
    time: Annotated[
        str | None, _option("COLUMN", "Survival: time to the event or the last follow-up.")
    ] = None,
    event: Annotated[str | None, _option("COLUMN", "Survival: whether the event happened.")] = None,
    event_value: Annotated[
        list[str] | None, _option("VALUE", "Survival: the value that means the event. Repeatable.")
    ] = None,
    adjust: Annotated[
        list[str] | None, _option("COLUMN", "Survival: adjust for this column. Repeatable.")
    ] = None,
    tumour: Annotated[
        list[str] | None, _option("CLASS", "Survival: use this class's samples. Repeatable.")
    ] = None,
    gene_sets: Annotated[Path | None, _option("FILE", "Pathways: a GMT file.")] = None,
    targets: Annotated[
        Path | None, _option("FILE", "Pathways: a table of miRNAs and their target genes.")
    ] = None,
    workers: Workers = None,
    address: Address = None,
) -> None:
    """Add importance, tests of each feature, survival and pathways to a fit's report."""
    options = dict(locals())
    options["data"] = [*(data or ()), *(options.pop("files") or ())]
    if not options["data"]:
        raise UserError(f"Name the files that were fitted: raymeta explain {results} DATA.")
    found = raymeta.explain(**options)
    from raymeta.analysis.fdr import LEVEL  # which loads SciPy, so not for --help

    for note in found.notes:
        print(note)
    print("Most important:", ", ".join(found.tables["importance"]["feature"][:_FEATURES_SHOWN]))
    for name, column in (("association", "p_adjusted"), ("survival", "cox_fdr"), ("pathways", "fdr")):
        if name in found.tables:
            fdr = found.tables[name][column]
            print(
                f"{name.capitalize()}: {(fdr < LEVEL).sum():,} of {len(fdr):,} tests pass an FDR of {LEVEL}."
            )
    print(f"Report: {found.report}")

"""Options that say how a data file is read. Each is the `DataOptions` field of the same name."""

from pathlib import Path
from typing import Annotated, Any

import typer


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(
        flag, metavar=metavar, help=text, show_default=False, rich_help_panel="Reading the data"
    )


Data = Annotated[
    Path,
    typer.Argument(metavar="DATA", help="CSV, TSV, Excel, Parquet, ARFF, MATLAB or GEO file; may be zipped."),
]
Target = Annotated[
    str | None,
    _option("--target", "COLUMN", "Column with the classes: a name, a position from 1, or 'last'."),
]
Labels = Annotated[
    Path | None, _option("--labels", "FILE", "File with the target, joined by sample ID or else by position.")
]
Group = Annotated[
    str | None, _option("--group", "COLUMN", "Column naming the patient, whose samples are never split up.")
]
GroupPattern = Annotated[
    str | None,
    _option("--group-pattern", "REGEX", "The part of the group column or sample ID that names the patient."),
]
Drop = Annotated[list[str] | None, _option("--drop", "COLUMN", "Leave a column out. Repeat for more.")]
Classes = Annotated[
    list[str] | None,
    _option("--classes", "CLASSES", "Classes to keep (A,B) or merge (tumour=A+B,normal=C); * is the rest."),
]
Positive = Annotated[
    str | None, _option("--positive", "CLASS", "With two classes, the one that sensitivity refers to.")
]
Keep = Annotated[
    list[str] | None, _option("--keep", "COLUMN", "Force a column into every panel. Repeat for more.")
]
Features = Annotated[
    Path | None, _option("--features", "FILE", "Evaluate this fixed panel: one feature name a line.")
]
Batch = Annotated[
    str | None,
    _option("--batch", "COLUMN", "Column naming the batch or site, to check it against the class."),
]
Sheet = Annotated[
    str | None, _option("--sheet", "NAME", "Sheet of a workbook, file in a zip, or MATLAB variable to read.")
]
Transform = Annotated[
    str | None,
    _option("--transform", "KIND", "auto (default), none, log, or counts (library size, then log)."),
]
Orientation = Annotated[
    str | None, _option("--orientation", "WAY", "auto (default), samples-in-rows or samples-in-columns.")
]
Header = Annotated[
    str | None,
    _option("--header", "WHETHER", "Whether the table has column names: auto (default), yes or no."),
]
Decimal = Annotated[str | None, _option("--decimal", "MARK", "Decimal mark: auto (default), point or comma.")]
Align = Annotated[
    str | None,
    _option(
        "--align",
        "HOW",
        "For data on another scale: standardize (to the training mean and spread), log (take log2), "
        "logged (skip the training transform) or none (use as is).",
    ),
]
FillMissing = Annotated[
    bool,
    typer.Option(
        "--fill-missing",
        help="Fill features that the file lacks from the training data.",
        rich_help_panel="Reading the data",
    ),
]

"""Options that say how a data file is read. Each is the `DataOptions` field of the same name."""

import inspect
from collections.abc import Callable, Iterable
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer


def _option(flag: str, metavar: str, text: str) -> Any:
    return typer.Option(
        flag, metavar=metavar, help=text, show_default=False, rich_help_panel="Reading the data"
    )


Data = Annotated[
    Path,
    typer.Argument(
        metavar="DATA",
        help="CSV, Excel, Parquet, Stata, SPSS, SAS, R, AnnData, ARFF, MATLAB, GCT or GEO file.",
    ),
]
Target = Annotated[
    str | None,
    _option("--target", "COLUMN", "Column to predict: a name, a position from 1, or 'last'."),
]
Task = Annotated[
    str | None,
    _option("--task", "KIND", "classification or regression, for a target that could be either."),
]
Time = Annotated[
    str | None, _option("--time", "COLUMN", "For survival: the time to the event or to the last follow-up.")
]
Event = Annotated[
    str | None, _option("--event", "COLUMN", "For survival: whether the event happened at that time.")
]
EventValue = Annotated[
    list[str] | None,
    _option("--event-value", "VALUE", "The value of --event that means the event. Repeat for more."),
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
    list[str] | None,
    _option(
        "--keep", "COLUMN", "Force a column into every panel, even one that is left out. Repeat for more."
    ),
]
Features = Annotated[
    Path | None, _option("--features", "FILE", "Evaluate this fixed panel: one feature name a line.")
]
Batch = Annotated[
    str | None,
    _option("--batch", "COLUMN", "Column naming the batch or site, to check it against the class."),
]
Sheet = Annotated[
    str | None, _option("--sheet", "NAME", "Sheet, file in a zip, MATLAB or R variable, or AnnData layer.")
]
Values = Annotated[
    str | None, _option("--values", "COLUMN", "The measurements of a long table, or a quantity of MaxQuant.")
]
Transform = Annotated[
    str | None,
    _option(
        "--transform",
        "KIND",
        "auto (default), none, log, counts (brought to one sequencing depth, then log) or cpm (library "
        "size alone, then log).",
    ),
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
        help="Fill features that are absent or empty from the training data.",
        rich_help_panel="Reading the data",
    ),
]

READING = {
    "target": Target,
    "task": Task,
    "time": Time,
    "event": Event,
    "event_value": EventValue,
    "labels": Labels,
    "group": Group,
    "group_pattern": GroupPattern,
    "drop": Drop,
    "classes": Classes,
    "positive": Positive,
    "keep": Keep,
    "features": Features,
    "batch": Batch,
    "sheet": Sheet,
    "values": Values,
    "transform": Transform,
    "orientation": Orientation,
    "header": Header,
    "decimal": Decimal,
}
Command = Callable[..., None]


def set_options(command: Command, parameters: Iterable[Parameter]) -> Command:
    """Typer reads a command's options from its signature, and passes them all by name."""
    by_name = [each.replace(kind=Parameter.KEYWORD_ONLY) for each in parameters]
    command.__signature__ = inspect.Signature(by_name)  # type: ignore[attr-defined]
    command.__annotations__ = {each.name: each.annotation for each in by_name}
    return command


def reads_data(*names: str) -> Callable[[Command], Command]:
    """Give a command the named options of READING, or all of them. They arrive in its `**reading`."""

    def decorate(command: Command) -> Command:
        *own, _ = inspect.signature(command).parameters.values()
        added = [
            Parameter(n, Parameter.KEYWORD_ONLY, default=None, annotation=READING[n])
            for n in names or READING
        ]
        return set_options(command, [*own, *added])

    return decorate


def flattened(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's `locals()` as keyword arguments."""
    return {name: value for name, value in arguments.items() if name != "reading"} | arguments["reading"]

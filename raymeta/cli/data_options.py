"""Options that say how a data file is read. Each is the `DataOptions` field of the same name."""

import inspect
from collections.abc import Callable, Iterable
from inspect import Parameter
from pathlib import Path
from typing import Annotated, Any

import typer


def _option(metavar: str, text: str, kind: Any = str) -> Any:
    return Annotated[kind | None, typer.Option(metavar=metavar, help=text, show_default=False)]


Data = Annotated[
    list[str],
    typer.Argument(
        metavar="DATA...",
        help="CSV, Excel, Parquet, Stata, SPSS, SAS, R, AnnData, ARFF, MATLAB, GCT or GEO file. Several are "
        "joined by ID; NAME=FILE names a block.",
    ),
]
READING = {
    "target": _option("COLUMN", "Column to predict: a name, a position from 1, or 'last'."),
    "task": _option("KIND", "classification or regression, for a target that could be either."),
    "time": _option("COLUMN", "For survival: the time to the event or to the last follow-up."),
    "event": _option("COLUMN", "For survival: whether the event happened at that time."),
    "event_value": _option("VALUE", "The value of --event that means the event. Repeat for more.", list[str]),
    "labels": _option("FILE", "File with the target, joined by sample ID or else by position.", Path),
    "group": _option("COLUMN", "Column naming the patient, whose samples are never split up; or none."),
    "group_pattern": _option("REGEX", "The part of the group column or sample ID that names the patient."),
    "drop": _option("COLUMN", "Leave a column out. Repeat for more.", list[str]),
    "classes": _option(
        "CLASSES", "Classes to keep (A,B) or merge (tumour=A+B,normal=C); * is the rest.", list[str]
    ),
    "positive": _option("CLASS", "With two classes, the one that sensitivity refers to."),
    "keep": _option(
        "COLUMN", "Force a column into every panel, even one that is left out. Repeat for more.", list[str]
    ),
    "allow": _option(
        "COLUMN", "Let a column that would be left out compete as a feature. Repeat for more.", list[str]
    ),
    "features": _option("FILE", "Evaluate this fixed panel: one feature name a line.", Path),
    "batch": _option("COLUMN", "Column naming the batch or site, to check it against the class."),
    "align": _option("HOW", "standardize: turn the assays' values into z-scores within each --batch."),
    "where": _option(
        "CONDITION",
        "Use only such rows: visit=baseline, 'site!=A,B' or 'age>=50'. Repeat for more.",
        list[str],
    ),
    "validate_on": _option(
        "CONDITION", "Keep such rows out of the study, and score the final model on them.", list[str]
    ),
    "subgroups": _option("COLUMN", "Also score within this column's values. Repeat for more.", list[str]),
    "sheet": _option("NAME", "Sheet, file in a zip, MATLAB or R variable, or AnnData layer."),
    "values": _option("COLUMN", "The measurements of a long table, or a quantity of MaxQuant."),
    "transform": _option(
        "KIND",
        "auto (default), none, log, counts (brought to one sequencing depth, then log) or cpm (library "
        "size alone, then log). BLOCK=KIND sets one block's.",
        list[str],
    ),
    "orientation": _option("WAY", "auto (default), samples-in-rows or samples-in-columns.", list[str]),
    "header": _option("WHETHER", "Whether the table has column names: auto (default), yes or no."),
    "decimal": _option("MARK", "Decimal mark: auto (default), point or comma."),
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
        *own, _reading = inspect.signature(command).parameters.values()
        added = [
            Parameter(name, Parameter.KEYWORD_ONLY, default=None, annotation=READING[name])
            for name in names or READING
        ]
        return set_options(command, [*own, *added])

    return decorate


def flattened(arguments: dict[str, Any]) -> dict[str, Any]:
    """A command's `locals()` as keyword arguments."""
    return {name: value for name, value in arguments.items() if name != "reading"} | arguments["reading"]

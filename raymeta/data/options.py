"""What the user says about a data file."""

import os
import re
from collections.abc import Collection, Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, field_validator

from raymeta.errors import UserError, listing, unknown_name


def _as_text(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return str(value) if isinstance(value, int | float) else value


def as_texts(value: Any) -> Any:
    """One value or several, as a tuple of texts."""
    if value is None:
        return ()
    if isinstance(value, dict):
        return tuple(f"{name}={'+'.join(as_texts(members))}" for name, members in value.items())
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(str(_as_text(each)) for each in (value if several else [value]))


Text = Annotated[str | None, BeforeValidator(_as_text)]
Texts = Annotated[tuple[str, ...], BeforeValidator(as_texts)]
ByBlock = Annotated[str, BeforeValidator(lambda value: ",".join(as_texts(value)))]

_CHOICES = {
    "transform": ("auto", "none", "log", "counts", "cpm"),
    "orientation": ("auto", "samples-in-rows", "samples-in-columns"),
    "header": ("auto", "yes", "no"),
    "decimal": ("auto", "point", "comma"),
}


def _by_block(text: str) -> dict[str, str]:
    """`rna=counts,none` as a mapping, in which "" stands for any other block."""
    entries = [entry.rpartition("=") for entry in text.split(",")]
    return {block.strip(): choice.strip() for block, _, choice in entries}


class DataOptions(BaseModel):
    """How to read a table. `fit`, `inspect` and `compare` take these fields as keywords.

    Each is also the command-line option of the same name, with hyphens for underscores. A column is given by
    its name (case and punctuation do not matter), by its position from 1, or as "first" or "last". None
    leaves a field at its default. Among several tables, the last four may be set for each block, as in
    `transform={"rna": "counts"}`.

    Attributes
    ----------
    target : str, optional
        The column of classes or numbers to predict. With genes as rows, it may be a row.
    task : {"auto", "classification", "regression", "survival"}
        Settles a target that could be classes or a quantity.
    time : str, optional
        For survival, the column with the time to the event or to the last follow-up.
    event : str, optional
        For survival, the column that says whether the event happened.
    event_value : str or list of str, optional
        The values of `event` that mean the event. Others count as censored.
    labels : path, optional
        A second file that holds the outcome. "book.xlsx:Sheet" names a sheet.
    group : str, optional
        The column that names the patient, whose rows stay on one side of every split. "none" says that
        samples with equal outcomes are different patients.
    group_pattern : str, optional
        A regular expression for the part of that column, or of the sample ID, that names the patient.
    drop : str or list of str, optional
        Columns to leave out. A dropped ID still names and groups the samples.
    classes : str, list or dict, optional
        The classes to keep or merge, such as `{"tumour": ["LumA", "LumB"], "normal": "Control"}`.
    positive : str, optional
        With two classes, the one that sensitivity and precision refer to.
    keep : str or list of str, optional
        Columns to force into every panel, even from the labels file or those that would be left out.
    allow : str or list of str, optional
        Columns to treat as any other feature, though they would be left out or would stop the study.
    features : path or list of str, optional
        A fixed panel: its names, a file with one name a line, or the panel.csv of an earlier fit.
    batch : str, optional
        The column of batches or sites. It is no feature, and is checked against the outcome.
    align : {"standardize"}, optional
        Turns the assays' values into z-scores within each batch. `predict` then does the same.
    where : str or list of str, optional
        Conditions that a row must meet, such as "visit=baseline", "site!=A,B" or "age>=50".
    validate_on : str or list of str, optional
        Conditions that mark a cohort to keep out of the study, on which the final model is scored.
    subgroups : str or list of str, optional
        Columns within whose values the scores are also given.
    sheet : str, optional
        The sheet of a workbook, the file in a zip, the MATLAB or R variable, or the AnnData layer.
    values : str, optional
        The column of measurements in a long table, or the quantity in a MaxQuant file.
    transform : {"auto", "none", "log", "counts", "cpm"}
        What is done to the assay's values before anything else.
    orientation : {"auto", "samples-in-rows", "samples-in-columns"}
        Which way the table lies.
    header : {"auto", "yes", "no"}
        Whether the table has column names.
    decimal : {"auto", "point", "comma"}
        The decimal mark.

    Examples
    --------
    >>> DataOptions(target="subtype", classes={"tumour": ["LumA", "LumB"], "normal": "Control"}).classes
    ('tumour=LumA+LumB', 'normal=Control')
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    target: Text = None
    task: Literal["auto", "classification", "regression", "survival"] = "auto"
    time: Text = None
    event: Text = None
    event_value: Texts = ()
    labels: Text = None
    group: Text = None
    group_pattern: Text = None
    drop: Texts = ()
    classes: Texts = ()
    positive: Text = None
    keep: Texts = ()
    allow: Texts = ()
    features: Texts = ()
    batch: Text = None
    align: Literal["standardize"] | None = None
    where: Texts = ()
    validate_on: Texts = ()
    subgroups: Texts = ()
    sheet: Text = None
    values: Text = None
    transform: ByBlock = "auto"
    orientation: ByBlock = "auto"
    header: ByBlock = "auto"
    decimal: ByBlock = "auto"

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**{name: value for name, value in fields.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            if first["type"] == "extra_forbidden":
                raise unknown_name("option", name, type(self).model_fields) from None
            raise UserError(
                f"`--{name.replace('_', '-')}` cannot be {fields.get(name)!r}. {first['msg']}."
            ) from None
        self._check_outcome()
        for name, choices in _CHOICES.items():
            for choice in _by_block(getattr(self, name)).values():
                if choice not in choices:
                    raise UserError(f"`--{name}` cannot be {choice!r}. Choose from {listing(choices)}.")

    def for_block(self, name: str) -> "DataOptions":
        """The options with one choice each, for the block of this `name`."""
        given = {option: _by_block(getattr(self, option)) for option in _CHOICES}
        chosen = {option: choices.get(name, choices.get("", "auto")) for option, choices in given.items()}
        return self.model_copy(update=chosen)

    def blocks_named_by(self, option: str) -> set[str]:
        return _by_block(getattr(self, option)).keys() - {""}

    def check_blocks(self, options: Iterable[str], names: Collection[str]) -> None:
        """Refuse a choice of one of these `options` for a block that is not among the `names`."""
        for option in options:
            for name in sorted(self.blocks_named_by(option) - set(names)):
                raise UserError(f"`--{option}`: {unknown_name('block', name, names)}")

    def _check_outcome(self) -> None:
        unfitting = {"classes": bool(self.classes), "positive": bool(self.positive)}
        if self.time or self.event or self.event_value or self.task == "survival":
            if not (self.time and self.event):
                raise UserError(
                    "Survival needs both `--time`, the column with the time to the event or to the last "
                    "follow-up, and `--event`, the column that says which of the two it was."
                )
            outcome = "`--time` and `--event`"
            unfitting = {
                "target": bool(self.target),
                "task": self.task not in ("auto", "survival"),
                **unfitting,
            }
        elif self.task == "regression":
            outcome = "`--task regression`"
        else:
            return
        for name, is_given in unfitting.items():
            if is_given:
                raise UserError(f"`--{name}` does not go with {outcome}. Remove one or the other.")

    def with_event_as_target(self) -> "DataOptions":
        """For finding the table and joining its labels, an event column serves as the target."""
        return self.model_copy(update={"target": self.event}) if self.event else self

    @field_validator("group_pattern")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        try:
            re.compile(pattern or "")
        except re.error as error:
            raise ValueError(f"it is not a regular expression: {error}") from None
        return pattern

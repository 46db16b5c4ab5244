"""What the user says about a data file."""

import os
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, field_validator

from raymeta.errors import UserError, unknown_name


def _as_text(value: Any) -> Any:
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return str(value) if isinstance(value, int | float) else value


def _as_texts(value: Any) -> Any:
    if value is None:
        return ()
    if isinstance(value, dict):
        return tuple(f"{name}={'+'.join(_as_texts(members))}" for name, members in value.items())
    several = isinstance(value, Iterable) and not isinstance(value, str)
    return tuple(str(_as_text(each)) for each in (value if several else [value]))


Text = Annotated[str | None, BeforeValidator(_as_text)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]


class DataOptions(BaseModel):
    """How to read a table. Each field is the command-line option of the same name.

    Fields that repeat on the command line take one value or a list, and `classes` also takes a mapping
    such as ``{"tumour": ["LumA", "LumB"], "normal": "Control"}``. None leaves a field at its default.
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
    features: Texts = ()
    batch: Text = None
    sheet: Text = None
    values: Text = None
    transform: Literal["auto", "none", "log", "counts", "cpm"] = "auto"
    orientation: Literal["auto", "samples-in-rows", "samples-in-columns"] = "auto"
    header: Literal["auto", "yes", "no"] = "auto"
    decimal: Literal["auto", "point", "comma"] = "auto"

    def __init__(self, **fields: Any) -> None:
        try:
            super().__init__(**{name: value for name, value in fields.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            name = str(first["loc"][0])
            if first["type"] == "extra_forbidden":
                raise unknown_name("option", name, type(self).model_fields) from None
            raise UserError(
                f"--{name.replace('_', '-')} cannot be {fields.get(name)!r}. {first['msg']}."
            ) from None
        self._check_outcome()

    def _check_outcome(self) -> None:
        if self.time or self.event or self.event_value or self.task == "survival":
            if not (self.time and self.event):
                raise UserError(
                    "Survival needs both --time, the column with the time to the event or to the last "
                    "follow-up, and --event, the column that says which of the two it was."
                )
            given = {"target": self.target, "task": self.task not in ("auto", "survival")}
            other = "--time and --event"
        elif self.task == "regression":
            given, other = {}, "--task regression"
        else:
            return
        for name, value in (given | {"classes": self.classes, "positive": self.positive}).items():
            if value:
                raise UserError(f"--{name} does not go with {other}. Remove one or the other.")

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

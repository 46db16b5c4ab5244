"""What is to be predicted: classes, a number, or the time to an event."""

from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from raymeta.data.decisions import Decision, EarlierReading
from raymeta.data.options import DataOptions
from raymeta.data.outcome_arrays import survival_array
from raymeta.data.schema import Schema, Task
from raymeta.errors import UserError, listing
from raymeta.reading.inference.classes import (
    choose_positive,
    class_levels,
    encode_labels,
    find_label,
    parse_classes,
)
from raymeta.reading.inference.events import read_follow_up
from raymeta.reading.inference.missing_codes import without_codes
from raymeta.reading.kinds import as_measurements, as_written, read_measurements
from raymeta.reading.roles import Roles, outcome_columns, target_advice
from raymeta.reading.spelling import has_fractions
from raymeta.reading.table import Column, Table, Text
from raymeta.reading.vocabulary import is_unknown
from raymeta.wording import counted

MOST_CLASSES = 100
FEW_CODES = 10  # so few different numbers, each repeated, are codes for classes
MOST_CODES = 30  # more are a quantity, unless they number the classes from 0 or 1


@dataclass(frozen=True, eq=False)
class Outcome:
    """The rows of a table that have an outcome, and that outcome."""

    task: Task
    rows: np.ndarray
    y: np.ndarray  # (len(rows),) as `Dataset.y`
    decisions: list[Decision]
    unlabelled: int = 0
    classes: list[str] = field(default_factory=list)
    class_of: dict[str, str | None] = field(default_factory=dict)  # label -> class, or None if left out
    positive: int | None = None
    unmerged: np.ndarray | None = None  # the labels before --classes merged them
    event_values: list[str] = field(default_factory=list)
    censored_values: list[str] = field(default_factory=list)

    @property
    def labels(self) -> np.ndarray | None:
        """The labels as the file has them, if the outcome is classes."""
        if not self.classes:
            return None
        return self.y if self.unmerged is None else self.unmerged


def read_outcome(
    table: Table, roles: Roles, options: DataOptions, earlier: EarlierReading | None = None
) -> Outcome:
    """The outcome that `options` name. The classes of an `earlier` reading stay classes."""
    target, time = roles.target, roles.time
    if target is None:
        advice = _decision("none", target_advice(table))
        return Outcome("classification", np.arange(len(table)), np.zeros(len(table), np.int64), [advice])

    if time is not None:
        outcome = _survival(time, target, options.event_value)
        _check_events_have_an_order(outcome, time.name, target.name)
        return outcome

    if np.isnan(target.numbers).all() and not target.is_word.any():
        raise UserError(f"The target {target.name!r} is empty. Name the column to predict.")
    named = [*options.classes, options.positive or "", *(earlier.classes if earlier else [])]
    target, codes = without_codes(target, meant=named)
    task = options.task
    if task == "auto":
        declared = options.classes or options.positive or target.position in table.nominal
        task = "classification" if declared else _infer_task(target)
    if task == "classification":
        outcome = _classes(target, options, earlier)
        codes = [each.model_copy(update={"option": "classes"}) for each in codes]
    else:
        outcome = _numbers(target)
        if not len(outcome.y) or outcome.y.min() == outcome.y.max():
            raise UserError(f"The target {target.name!r} does not vary, so there is nothing to predict.")
    return replace(outcome, decisions=outcome.decisions + codes)


def read_cohort_outcome(table: Table, options: DataOptions, schema: Schema) -> Outcome | None:
    """The outcome of new samples in the terms of the `schema`'s model; None if `options` name none."""
    if not (options.target or options.event or options.labels):
        return None
    if (schema.task == "survival") != bool(options.event):
        cure = "`--time` and `--event`" if schema.task == "survival" else "`--target`"
        raise UserError(f"This is a model for {schema.task}. Name the cohort's outcome with {cure}.")
    target, time = outcome_columns(table, options)
    assert target is not None
    target, codes = without_codes(target, meant=[*options.classes, *options.event_value, *schema.class_of])
    if time is not None:
        outcome = _survival(time, target, options.event_value or _training_events(target, schema))
    elif schema.task == "regression":
        outcome = _numbers(target)
    else:
        outcome = _cohort_classes(target, schema, options.classes)
    if not len(outcome.rows):
        raise UserError(f"No row of {target.name!r} has an outcome that the model knows. Leave it out.")
    return replace(outcome, decisions=outcome.decisions + codes)


def _decision(choice: str, summary: str, option: str | None = None, **details: object) -> Decision:
    return Decision(topic="outcome", choice=choice, summary=summary, option=option, details=details)


def _unlabelled(count: int, lacking: str) -> list[Decision]:
    summary = f"Left out {counted(count, 'row')} without {lacking}."
    return [_decision("unlabelled", summary, rows=count)] if count else []


def _infer_task(target: Column) -> Literal["classification", "regression"]:
    measured = as_measurements(target)
    if measured is None:
        return "classification"
    y = as_written(target, measured.numbers)
    numbers, counts = np.unique(y[np.isfinite(y)], return_counts=True)
    distinct = len(numbers)
    repeated = counts.sum() >= 2 * distinct
    if distinct <= 2 or (distinct <= FEW_CODES and repeated):
        return "classification"
    numbered = numbers[0] in (0, 1) and numbers[-1] - numbers[0] == distinct - 1 and counts.min() > 1
    could_be_classes = distinct <= MOST_CODES or (numbered and distinct <= MOST_CLASSES)
    if has_fractions(numbers) or not (repeated and could_be_classes):
        return "regression"
    raise UserError(
        f"The target {target.name!r} holds {distinct} different whole numbers, from {numbers[0]:g} to "
        f"{numbers[-1]:g}. Say whether they are a quantity, with `--task regression`, or codes for classes, "
        "with `--task classification`."
    )


# Numbers and survival


def _numbers(target: Column) -> Outcome:
    read = read_measurements(target)
    words = [word for word in read.strays if not is_unknown(word)]
    if words and as_measurements(target) is None:
        raise UserError(
            f"Regression needs numbers, but the target {target.name!r} holds {listing(words, 3)}. Mend those "
            "cells, or name another column with `--target`."
        )
    y = as_written(target, read.numbers)
    rows = np.flatnonzero(np.isfinite(y))
    unlabelled = len(y) - len(rows)

    decisions = [_decision("regression", f"{target.name!r} is predicted as a number.", "task")]
    if read.decorated:
        summary = f"In {target.name!r}, cells such as {read.decorated[0]!r} count as their number."
        decisions.append(_decision("decorated", summary))
    decisions += _unlabelled(unlabelled, f"a number ({listing(words, 3)})" if words else "a number")
    return Outcome("regression", rows, y[rows], decisions, unlabelled)


def _survival(time: Column, event: Column, event_values: tuple[str, ...]) -> Outcome:
    read = read_follow_up(time, event, event_values)
    negative = np.flatnonzero(read.times < 0)
    if len(negative):
        raise UserError(
            f"`--time {time.name!r}` is negative in {counted(len(negative), 'row')}, first in row "
            f"{negative[0] + 1:,} ({read.times[negative[0]]:g}). A time counts from the start of follow-up: "
            "correct those cells, or empty them to leave the rows out."
        )
    rows = np.flatnonzero(np.isfinite(read.times) & ~np.isnan(read.status))
    if not read.times[rows].any():
        raise UserError(
            f"`--time {time.name!r}` holds no time above zero. Name the column of follow-up times."
        )
    unlabelled = len(read.times) - len(rows)
    return Outcome(
        "survival",
        rows,
        survival_array(read.status[rows] == 1, read.times[rows]),
        read.decisions + _unlabelled(unlabelled, "a time or a status"),
        unlabelled,
        event_values=read.events,
        censored_values=read.censored,
    )


def _check_events_have_an_order(outcome: Outcome, time: str, event: str) -> None:
    event_times = outcome.y["time"][outcome.y["event"]]
    if not len(event_times):
        raise UserError(
            f"No row with a time has the event: {event!r} holds only "
            f"{listing(outcome.censored_values)} there. Check `--event` and `--event-value`."
        )
    if event_times.min() == outcome.y["time"].max():
        raise UserError(
            f"Every event is at {time!r} = {event_times.min():g}, and nobody was followed for longer, so "
            f"there are no times to rank. To predict who had the event, use `--target {event!r}` in place "
            "of `--time` and `--event`."
        )


def _training_events(event: Column, schema: Schema) -> tuple[str, ...]:
    """The values that meant the event in training, if a cohort's column has the same name and values."""
    values = {value for value in class_levels(event).levels if not is_unknown(value)}
    known = {*schema.event_values, *schema.censored_values}
    if event.name != schema.target or not values or not values <= known:
        return ()
    if values.isdisjoint(schema.event_values):
        raise UserError(
            f"Every row of {event.name!r} is censored, and a cohort without events cannot be scored. "
            "Leave out `--time` and `--event` to predict it."
        )
    return tuple(value for value in schema.event_values if value in values)


# Classes


def _classes(target: Column, options: DataOptions, earlier: EarlierReading | None) -> Outcome:
    given = _labels(target, options, earlier)
    class_of = parse_classes(options.classes, given.levels.tolist())
    classes = [name for name in dict.fromkeys(class_of.values()) if name is not None]
    if len(classes) < 2:
        cure = "Keep two or more with `--classes`." if options.classes else "At least two are needed."
        raise UserError(f"The target {target.name!r} has only one class, {listing(classes)}. {cure}")
    labels = encode_labels(given, class_of, classes)
    rows = np.flatnonzero(labels >= 0)
    unlabelled = int(np.count_nonzero(given.codes < 0))
    positive, why = choose_positive(classes, np.bincount(labels[rows]), options.positive)

    decisions = _unlabelled(unlabelled, "a label")
    if options.task == "auto" and not options.classes and len(classes) > 2 and not target.is_word.any():
        summary = f"The {len(classes)} different numbers in {target.name!r} are read as classes."
        decisions.append(_decision("classification", summary, "task"))
    decisions += _describe_merging(class_of, classes, rows_left_out=len(labels) - len(rows) - unlabelled)
    if positive is not None:
        summary = f"The positive class is {classes[positive]!r}, {why}."
        option = None if options.positive else "positive"
        decisions.append(_decision("positive", summary, option, name=classes[positive]))
    unmerged = given.codes[rows] if options.classes else None
    return Outcome(
        "classification", rows, labels[rows], decisions, unlabelled, classes, class_of, positive, unmerged
    )


def _labels(target: Column, options: DataOptions, earlier: EarlierReading | None) -> Text:
    """The target's labels. One such as `Unknown` is no label, unless the user or an earlier fit took it."""
    given = class_levels(target)
    if earlier and earlier.class_of_blanks:
        filled = given.spread(given.levels, earlier.class_of_blanks)
        given = class_levels(Column.of_text(target.name, filled.tolist()))
    _check_class_count(target.name, given.counts(), chosen=bool(options.classes))
    asked = " ".join([*options.classes, options.positive or ""]).casefold()
    known = earlier.classes if earlier else []

    def is_meant(label: str) -> bool:
        return not is_unknown(label) or label.casefold() in asked or label in known

    return given.renamed([label if is_meant(label) else None for label in given.levels])


def _check_class_count(name: str, counts: np.ndarray, *, chosen: bool) -> None:
    """Refuse a measurement or an identifier as classes, unless some values were `chosen` from it."""
    too_many = len(counts) > MOST_CLASSES or len(counts) > max(FEW_CODES, counts.sum() / 3)
    if too_many and (not chosen or len(counts) > 100 * MOST_CLASSES):
        raise UserError(
            f"The target {name!r} has {len(counts):,} different values in {counts.sum():,} rows: too many "
            "for classes. Name another column with `--target`, keep some values with `--classes`, or "
            "predict a number with `--task regression`."
        )


def _describe_merging(
    class_of: dict[str, str | None], classes: list[str], rows_left_out: int
) -> list[Decision]:
    """What `--classes` did to the labels."""
    decisions = []
    left_out = [label for label, name in class_of.items() if name is None]
    if left_out:
        summary = f"Left out {counted(rows_left_out, 'row')} of {listing(left_out)}."
        decisions.append(_decision("classes_left_out", summary, labels=left_out))
    for name in classes:
        members = [label for label in class_of if class_of[label] == name]
        if members != [name]:
            summary = f"Class {name!r} is {listing(members)}."
            decisions.append(_decision("merged", summary, name=name, labels=members))
    return decisions


def _cohort_classes(target: Column, schema: Schema, specs: tuple[str, ...]) -> Outcome:
    """A cohort may use the training file's labels, or the names of the classes that they were merged to."""
    known: dict[str, str | None] = schema.class_of | {name: name for name in schema.classes}
    known_labels = list(known)
    given = class_levels(target, known_labels)
    class_of: dict[str, str | None] = dict.fromkeys(given.levels)
    strange = []
    # `--classes` may be the fit's own, and name a label that this cohort lacks.
    absent = [label for label in schema.class_of if find_label(label, given.levels.tolist()) is None]
    for label, name in parse_classes(specs, [*given.levels, *absent]).items():
        if name is None or label in absent or (is_unknown(label) and label not in known):
            continue
        index = find_label(name, known_labels)
        if index is None:
            strange.append(name)
        else:
            class_of[label] = known[known_labels[index]]
    if strange:
        example = ",".join(f"{name}=..." for name in schema.classes[:3])
        raise UserError(
            f"The target {target.name!r} holds {listing(dict.fromkeys(strange))}, but the model's "
            f"classes are {listing(schema.classes)}. Say which is which with `--classes` {example}"
        )
    labels = encode_labels(given, class_of, schema.classes)
    rows = np.flatnonzero(labels >= 0)
    unlabelled = len(labels) - len(rows)
    decisions = _unlabelled(unlabelled, "a label of the model's")
    return Outcome("classification", rows, labels[rows], decisions, unlabelled, schema.classes, class_of)

"""Who the patients are: a paper's Table 1, and the scores within their subgroups."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from raymeta.analysis.intervals import undefined
from raymeta.data.schema import Schema
from raymeta.errors import UserError, listing
from raymeta.targets.scorer import Scorer

PATIENTS = "patients.csv"
KEYS = ["characteristic", "level"]  # the first columns of the table of patients
DEVELOPMENT, VALIDATION = "Development", "Validation"  # the cohorts that head the others
MISSING, OTHER = "(missing)", "(other)"
FEW_VALUES = 5  # a number with no more is shown by its values, as a stage or a grade is
MOST_LEVELS = 20
MOST_CLASSES = 12  # that get a column each

Lines = list[dict[str, Any]]  # of the table of patients, each with its cells by column


def check_subgroups(columns: pd.DataFrame) -> None:
    for name, column in columns.items():
        if not _is_quantity(column) and column.nunique() > MOST_LEVELS:
            raise UserError(
                f"`--subgroups` {name!r} has {column.nunique():,} categories, such as "
                f"{listing(column.dropna().unique(), 3)}; the limit is {MOST_LEVELS}. Merge them."
            )


def subgroup_scores(scorer: Scorer, predictions: np.ndarray, columns: pd.DataFrame) -> list[dict[str, Any]]:
    """The scores of `predictions` at each level of each column. A quantity is split at its median."""
    records = []
    for name, column in columns.items():
        levels = _halves(column) if _is_quantity(column) else _levels(column)
        for level, rows in (levels | {MISSING: column.isna().to_numpy()}).items():
            if not rows.any():
                continue
            part = scorer.among(rows)
            # Where all have one outcome, a model that always says so would be perfect.
            is_varied = len(np.unique(part.y)) > 1
            scores = {
                metric: part.score(metric, predictions[:, rows]) if is_varied else undefined()
                for metric in scorer.headline
            }
            records.append({"column": name, "level": level, **part.tested, **scores})
    return records


def patients_table(
    cohort: str, schema: Schema, y: np.ndarray, patients: np.ndarray, characteristics: pd.DataFrame
) -> Lines:
    """Cells of text: a row for each level of a characteristic, and a column for each group of outcomes.

    A patient counts once in a column, by their first sample there.
    """
    amounts, groups = _outcome(schema, y)
    groups = {"all": np.ones(len(y), dtype=bool)} | {
        name: rows for name, rows in groups.items() if rows.any()
    }
    firsts = [
        np.flatnonzero(rows)[np.unique(patients[rows], return_index=True)[1]] for rows in groups.values()
    ]
    lines = [
        ["Patients", "n", *(f"{len(rows):,}" for rows in firsts)],
        ["Samples", "n", *(f"{rows.sum():,}" for rows in groups.values())],
    ]
    for name, column in (amounts | dict(characteristics.items())).items():
        lines += ([name, *line] for line in _described(column, firsts))
    headings = [*KEYS, *(f"{cohort}: {name}" for name in groups)]
    return [dict(zip(headings, line, strict=True)) for line in lines]


def side_by_side(development: Lines, validation: Lines) -> Lines:
    """Two cohorts' tables as one. Any earlier validation cohort gives way."""
    if not development:
        return validation
    first, second = (
        pd.DataFrame(each).drop_duplicates(KEYS).set_index(KEYS) for each in (development, validation)
    )
    first = first.filter(regex=f"^{DEVELOPMENT}").dropna(how="all")
    both = pd.concat([first, second], axis=1).reset_index()
    together = np.argsort(pd.factorize(both["characteristic"])[0], kind="stable")
    return both.iloc[together].replace({np.nan: None}).to_dict("records")


def _outcome(schema: Schema, y: np.ndarray) -> tuple[dict[Any, pd.Series], dict[str, np.ndarray]]:
    """What the outcome measures, by its name; and the rows of each of its groups."""
    if schema.task == "survival":
        return {schema.time: pd.Series(y["time"])}, {"event": y["event"], "censored": ~y["event"]}
    if schema.task == "regression":
        halves = {f"{schema.target} {half}": rows for half, rows in _halves(pd.Series(y)).items()}
        return {schema.target: pd.Series(y)}, halves
    if len(schema.classes) > MOST_CLASSES:
        return {schema.target: pd.Series(pd.Categorical.from_codes(y, schema.classes))}, {}
    return {}, {name: y == code for code, name in enumerate(schema.classes)}


def _described(column: pd.Series, groups: list[np.ndarray]) -> Iterator[list[str]]:
    """For each line, its level and a cell for each of the `groups` of rows."""
    if _is_quantity(column):
        yield ["median (quartiles)", *(_quartiles(column.iloc[rows].dropna()) for rows in groups)]
        levels = {}
    else:
        levels = _levels(column)
    for level, member in (levels | {MISSING: column.isna().to_numpy()}).items():
        if member.any():
            yield [level, *(f"{member[rows].sum():,} ({member[rows].mean():.0%})" for rows in groups)]


def _quartiles(values: pd.Series) -> str:
    if values.empty:
        return ""
    median, low, high = (_number(each, 3) for each in values.quantile([0.5, 0.25, 0.75]))
    return f"{median} ({low} to {high})"


def _number(value: float, digits: int) -> str:
    """So many significant digits, but all of those before the point."""
    return f"{value:.0f}" if 10 ** (digits - 1) <= abs(value) < 1e15 else f"{value:.{digits}g}"


def _is_quantity(column: pd.Series) -> bool:
    return pd.api.types.is_numeric_dtype(column) and column.nunique() > FEW_VALUES


def _halves(column: pd.Series) -> dict[str, np.ndarray]:
    """Cut at a value that occurs, and that leaves some above it."""
    cut = min(column.quantile(0.5, interpolation="lower"), column[column < column.max()].max())
    shown = _number(cut, 6)
    return {f"up to {shown}": (column <= cut).to_numpy(), f"above {shown}": (column > cut).to_numpy()}


def _levels(column: pd.Series) -> dict[str, np.ndarray]:
    """The rows of each level. Of too many, the rarest are merged."""
    commonest = column.value_counts().nlargest(MOST_LEVELS).sort_index().index
    names = [level if isinstance(level, str) else f"{level:.15g}" for level in commonest]
    levels = {name: (column == level).to_numpy() for name, level in zip(names, commonest, strict=True)}
    return levels | {OTHER: (column.notna() & ~column.isin(commonest)).to_numpy()}

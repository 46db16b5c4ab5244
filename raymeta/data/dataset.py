"""Samples as the rest of the package sees them."""

import hashlib
import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from raymeta.data.blocks import Block
from raymeta.data.decisions import Decision, briefing
from raymeta.data.schema import Schema, Task
from raymeta.moments import count_missing, row_chunks
from raymeta.preprocessing.raw_counts import RawCounts


def digest(values: np.ndarray, prefix: bytes = b"") -> bytes:
    """SHA-256 of `prefix`, then of the (n, p) `values` in float32."""
    state = hashlib.sha256(prefix)
    for rows in row_chunks(values):
        state.update(np.ascontiguousarray(values[rows], dtype=np.float32).data)
    return state.digest()


@dataclass(frozen=True, eq=False)
class Dataset:
    """The samples of a table, each with its features and its outcome. Get one from `load_dataset`.

    Attributes
    ----------
    values : ndarray of shape (samples, features)
        After any transform, which is estimated on all rows. NaN is missing, and categories are codes.
    names : list of str
        The features' names.
    categories : dict
        Maps the number of a categorical feature to the level that each code stands for.
    y : ndarray of shape (samples,)
        By `task`: indices into `classes`, numbers, or records of `event` and `time`.
    classes : list of str
        Empty unless the task is classification.
    samples : ndarray of str
        The samples' IDs, or their row numbers.
    groups : ndarray of int
        Rows with the same number are one patient or copies, and no split may part them.
    characteristics : DataFrame
        Clinical columns in the file's units, features or not, with a row for each sample.
    dropped : dict
        Maps each column that is no feature to the reason.
    decisions : list of Decision
        Each inference that reading made.
    """

    values: np.ndarray
    names: list[str]
    categories: dict[int, list[str]]
    y: np.ndarray
    classes: list[str]
    positive: int | None  # set for two classes
    samples: np.ndarray
    groups: np.ndarray
    patients: np.ndarray  # (n,)
    schema: Schema
    file_rows: np.ndarray  # (n,) each row's place in the file's order; `argsort` of it restores that order
    file_columns: list[int]  # the same for the features
    input_hash: str = ""  # `hash` before the transform, whose last bits depend on the processor
    counts: tuple[RawCounts, ...] = ()  # of the assays whose transform each fold must estimate again
    batch: np.ndarray | None = None  # (n,) codes
    batch_names: list[str] = field(default_factory=list)  # of each code
    fixed_panel: list[int] | None = None
    has_ids: bool = False  # False where `samples` are row numbers
    patient_names: np.ndarray | None = None  # (n,) str: the --group column, or one that names patients
    source: str = ""
    dropped: dict[str, str] = field(default_factory=dict)
    unlabelled: int = 0
    held_out: int = 0  # rows that `--validate-on` keeps out
    characteristics: pd.DataFrame = field(default_factory=pd.DataFrame)
    decisions: list[Decision] = field(default_factory=list)

    @property
    def task(self) -> Task:
        return self.schema.task

    @property
    def blocks(self) -> list[Block]:
        return self.schema.blocks

    @property
    def origins(self) -> dict[str, list[int]]:
        """The columns of each table or assay, whatever their roles."""
        columns: dict[str, list[int]] = {}
        for block in self.blocks:
            columns.setdefault(block.origin, []).extend(block.columns)
        return {origin: sorted(own) for origin, own in columns.items()}

    @property
    def keep(self) -> list[int]:
        """The covariates, which are in every panel."""
        return [column for block in self.blocks if block.role == "covariates" for column in block.columns]

    @property
    def labels(self) -> np.ndarray:
        """(n,) indices into `classes`; zeros for another task."""
        return self.y if self.task == "classification" else np.zeros(len(self.y), dtype=np.int64)

    @property
    def notes(self) -> list[str]:
        """The decisions as sentences. The columns left out are in `dropped`."""
        return [str(each) for each in self.decisions if each.choice != "left_out"]

    def select(
        self,
        rows: np.ndarray | None = None,
        columns: np.ndarray | None = None,
        values: np.ndarray | None = None,
    ) -> "Dataset":
        """These rows and columns, in this order. Give their `values` if they have been cut out already."""
        rows = np.arange(len(self.y)) if rows is None else rows
        columns = np.arange(len(self.names)) if columns is None else columns
        place = {column: index for index, column in enumerate(columns.tolist())}
        names = [self.names[column] for column in place]
        return replace(
            self,
            values=self.values[np.ix_(rows, columns)] if values is None else values,
            names=names,
            categories={
                place[column]: self.categories[column] for column in place if column in self.categories
            },
            y=self.y[rows],
            samples=self.samples[rows],
            groups=pd.factorize(self.groups[rows])[0],
            patients=pd.factorize(self.patients[rows])[0],
            schema=self.schema.for_features(names),
            file_rows=self.file_rows[rows],
            file_columns=[self.file_columns[column] for column in place],
            counts=tuple(each.take(rows, columns) for each in self.counts),
            batch=None if self.batch is None else self.batch[rows],
            fixed_panel=self.fixed_panel and [place[column] for column in self.fixed_panel],
            patient_names=None if self.patient_names is None else self.patient_names[rows],
            characteristics=self.characteristics.reindex(np.arange(len(self.y))[rows]).reset_index(drop=True),
        )

    def briefing(self) -> list[str]:
        """Lines to show before a study starts: the decisions that could change a score."""
        size = f"{'Data:':<11}{len(self.values):,} samples of {len(self.names):,} features."
        if len(self.origins) > 1:
            sizes = ", ".join(f"{name} ({len(columns):,})" for name, columns in self.origins.items())
            size += f" Blocks: {sizes}."
        return [size, *briefing(self.decisions)]

    @cached_property
    def hash(self) -> str:
        """A digest of the samples as a study sees them, whatever the file's name or format."""
        prefix = self.annotations() + self.file_rows.astype(np.int64).tobytes()
        if len(self.origins) > 1:
            prefix += json.dumps(self.origins).encode()
        return digest(self.values, prefix + (self.input_hash.encode() if self.counts else b"")).hex()

    def annotations(self) -> bytes:
        """All that a study sees beside the values, for hashing."""
        words = [self.names, sorted(self.categories.items()), self.classes, self.samples.tolist()]
        text = json.dumps([*words, self.positive, self.keep, self.fixed_panel]).encode()
        codes = (each for each in (self.labels, self.groups, self.batch) if each is not None)
        outcome = b"" if self.task == "classification" else self.y.tobytes()
        return text + b"".join(each.astype(np.int64).tobytes() for each in codes) + outcome

    def describe(self) -> dict[str, Any]:
        """How the file was read, as plain data."""
        missing = count_missing(self.values)
        counts = np.bincount(self.labels, minlength=len(self.classes)).tolist()
        return {
            "source": self.source,
            "samples": len(self.values),
            "features": len(self.names),
            "numeric_features": len(self.names) - len(self.categories),
            "categorical_features": len(self.categories),
            "task": self.task,
            "target": self.schema.target,
            "outcome": self._describe_outcome(),
            "classes": dict(zip(self.classes, counts, strict=False)),
            "positive": None if self.positive is None else self.classes[self.positive],
            "groups": len(np.unique(self.groups)),
            "largest_group": int(np.bincount(self.groups).max()),
            "patients": len(np.unique(self.patients)),
            "sample_column": self.schema.sample_column,
            "missing_values": int(missing.sum()),
            "features_with_missing_values": int(np.count_nonzero(missing)),
            "unlabelled": self.unlabelled,
            "transform": next((assay.transform.kind for assay in self.schema.assays), "none"),
            "blocks": [self._describe_origin(*each) for each in self.origins.items()],
            "dropped": dict(self.dropped),
            "notes": self.notes,
            "decisions": [each.model_dump() for each in self.decisions],
        }

    def _describe_origin(self, name: str, columns: list[int]) -> dict[str, Any]:
        kinds = [block.transform.kind for block in self.blocks if block.origin == name]
        empty = np.flatnonzero(np.isnan(self.values[:, columns[0]]))
        lacking = np.isnan(self.values[np.ix_(empty, np.array(columns))]).all(axis=1).sum()
        return {
            "name": name,
            "features": len(columns),
            "samples": len(self.values) - int(lacking),
            "transform": next((kind for kind in kinds if kind != "none"), "none"),
        }

    def _describe_outcome(self) -> dict[str, Any]:
        if self.task == "classification":
            return {}
        numbers = self.y["time"] if self.task == "survival" else self.y
        spread = dict(zip(("low", "median", "high"), np.quantile(numbers, [0, 0.5, 1]).tolist(), strict=True))
        if self.task == "regression":
            return spread
        events = int(self.y["event"].sum())
        return spread | {"time": self.schema.time, "events": events, "censored": len(numbers) - events}


@dataclass(frozen=True, eq=False)
class NewSamples:
    """Samples to predict, with the features of a schema in its order."""

    values: np.ndarray  # (n, len(schema.features)), as in `Dataset.values`
    samples: np.ndarray  # (n,) str
    y: np.ndarray | None  # (n,) as `Dataset.y`, if an outcome was named
    patients: np.ndarray  # (n,)
    groups: np.ndarray  # (n,)
    unmeasured: np.ndarray  # (features,) bool: absent from the file, so that their NaN is no finding
    fingerprints: dict[str, np.ndarray]  # to recognise training samples by
    batch: np.ndarray  # (n,) codes of the training sites; -1 for another or an unknown one
    sites: np.ndarray | None  # (n,) str, if a column names them
    characteristics: pd.DataFrame  # those of `Dataset.characteristics` that the files have
    subgroups: list[str]  # those of them to score within: named now, or else in the fit
    decisions: list[Decision]

    @property
    def notes(self) -> list[str]:
        return [str(each) for each in self.decisions]

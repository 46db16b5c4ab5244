"""Samples as the rest of the package sees them."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from raymeta.data.moments import row_chunks
from raymeta.data.recipe import Recipe


def digest(values: np.ndarray, prefix: bytes = b"") -> bytes:
    """SHA-256 of `prefix`, then of the (n, p) `values` in float32."""
    state = hashlib.sha256(prefix)
    for rows in row_chunks(values):
        state.update(np.ascontiguousarray(values[rows], dtype=np.float32).data)
    return state.digest()


@dataclass(frozen=True, eq=False)
class Dataset:
    """n labelled samples of p features."""

    values: np.ndarray  # (n, p) float32, transformed; NaN is missing; categories are codes
    names: list[str]
    categories: dict[int, list[str]]  # column -> the level that each code stands for
    labels: np.ndarray  # (n,) indices into `classes`
    classes: list[str]
    positive: int | None  # set for two classes
    samples: np.ndarray  # (n,) str
    groups: np.ndarray  # (n,) rows that no split may part: patients and copied rows, merged
    patients: np.ndarray  # (n,)
    recipe: Recipe
    raw_digest: bytes  # of `values` before the transform
    batch: np.ndarray | None = None  # (n,) codes
    keep: list[int] = field(default_factory=list)
    fixed_panel: list[int] | None = None
    has_ids: bool = False  # False where `samples` are row numbers
    patient_names: np.ndarray | None = None  # (n,) str: the --group column, or one that names patients
    source: str = ""
    dropped: dict[str, str] = field(default_factory=dict)  # column -> reason
    unlabelled: int = 0
    notes: list[str] = field(default_factory=list)

    @cached_property
    def hash(self) -> str:
        """A digest of the samples as a study sees them, whatever the file's name or format."""
        return digest(self.values, self._annotations()).hex()

    @property
    def input_hash(self) -> str:
        """The same before the transform. A logarithm's last bit, and so `hash`, depends on the processor."""
        return hashlib.sha256(self._annotations() + self.raw_digest).hexdigest()

    def _annotations(self) -> bytes:
        words = [self.names, sorted(self.categories.items()), self.classes, self.samples.tolist()]
        text = json.dumps([*words, self.positive, self.keep, self.fixed_panel]).encode()
        codes = (each for each in (self.labels, self.groups, self.batch) if each is not None)
        return text + b"".join(each.astype(np.int64).tobytes() for each in codes)

    def describe(self) -> dict[str, Any]:
        """How the file was read, as plain data."""
        missing = np.isnan(self.values).sum(axis=0)
        counts = np.bincount(self.labels, minlength=len(self.classes)).tolist()
        return {
            "source": self.source,
            "samples": len(self.values),
            "features": len(self.names),
            "numeric_features": len(self.names) - len(self.categories),
            "categorical_features": len(self.categories),
            "target": self.recipe.target,
            "classes": dict(zip(self.classes, counts, strict=False)),
            "positive": None if self.positive is None else self.classes[self.positive],
            "groups": len(np.unique(self.groups)),
            "largest_group": int(np.bincount(self.groups).max()),
            "patients": len(np.unique(self.patients)),
            "sample_column": self.recipe.sample_column,
            "missing_values": int(missing.sum()),
            "features_with_missing_values": int(np.count_nonzero(missing)),
            "unlabelled": self.unlabelled,
            "transform": self.recipe.transform.kind,
            "dropped": dict(self.dropped),
            "notes": list(self.notes),
        }


@dataclass(frozen=True, eq=False)
class NewSamples:
    """Samples to predict, with the features of a recipe in its order."""

    values: np.ndarray  # (n, len(recipe.features)), as in `Dataset.values`
    samples: np.ndarray  # (n,) str
    labels: np.ndarray | None  # (n,) indices into the recipe's classes, if a target was named
    patients: np.ndarray  # (n,)
    groups: np.ndarray  # (n,)
    notes: list[str]

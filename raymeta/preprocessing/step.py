"""A step of preprocessing, and a list of them that was fitted on the same rows."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np


class Samples(NamedTuple):
    """What a step sees."""

    values: np.ndarray  # (rows, columns) float32; NaN is missing
    categorical: tuple[int, ...] = ()  # the columns that hold codes of levels; `fit` is told of them
    batch: np.ndarray | None = None  # (rows,) codes of sites; -1 is an unknown one
    covariates: tuple[int, ...] = ()  # the columns that are in every panel; `fit` is told of them


@dataclass(frozen=True)
class Term:
    """One summand of a formula: `coefficients` (outputs,) times something that is read off a column."""

    kind: str  # "intercept", "value", "log2", "level", "other level" or "missing"
    coefficients: np.ndarray
    column: int | None = None
    level: int | None = None
    shift: float | None = None  # of log2(x + shift)
    margins: np.ndarray | None = None  # (outputs,) half the width of 95% intervals, for a covariate


@dataclass(frozen=True)
class Step(ABC):
    """Something that is learnt from training rows and then done to any row.

    A subclass is a frozen dataclass of numbers and arrays. It is saved under the `name` in its class line.
    """

    name: ClassVar[str]
    by_name: ClassVar[dict[str, type["Step"]]] = {}

    def __init_subclass__(cls, name: str) -> None:
        cls.name = name
        Step.by_name[name] = cls

    @classmethod
    @abstractmethod
    def fit(cls, samples: Samples) -> Self: ...

    @abstractmethod
    def apply(self, samples: Samples) -> Samples:
        """May overwrite `samples.values`."""

    @classmethod
    @abstractmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        """The step whose fields, read back from JSON, are `state`."""

    def sources(self, inputs: int) -> np.ndarray:
        """The input column of each output column, ascending."""
        return np.arange(inputs)

    def in_inputs(self, terms: list[Term]) -> list[Term]:
        """A formula over this step's output columns, as one over its input columns."""
        return [replace(term, kind=self.name) if term.kind == "value" else term for term in terms]


@dataclass(frozen=True)
class Preprocessing:
    """Fitted steps, which turn a panel's values into the columns that an estimator takes."""

    steps: tuple[Step, ...]
    inputs: int
    free: tuple[int, ...] = ()  # the output columns of covariates, which a fit does not penalise; not saved

    @classmethod
    def fit(cls, kinds: Iterable[type[Step]], samples: Samples) -> tuple[Self, np.ndarray]:
        """Each kind of step fitted on what the last one gave; and what they make of `samples`.

        `samples.values` may be overwritten.
        """
        inputs = samples.values.shape[1]
        samples = samples._replace(values=np.asarray(samples.values, dtype=np.float32))
        steps = []
        for kind in kinds:
            step = kind.fit(samples)
            is_covariate = np.isin(step.sources(samples.values.shape[1]), samples.covariates)
            samples = step.apply(samples)._replace(covariates=tuple(np.flatnonzero(is_covariate).tolist()))
            steps.append(step)
        return cls(tuple(steps), inputs, samples.covariates), samples.values

    def apply(self, values: np.ndarray, batch: np.ndarray | None = None, *, copy: bool = True) -> np.ndarray:
        """(rows, inputs) -> (rows, outputs). Without `copy`, `values` may be overwritten."""
        values = np.array(values, dtype=np.float32, order="C", copy=copy or None)
        if values.shape[1] != self.inputs:
            raise ValueError(f"There are {values.shape[1]} columns, but {self.inputs} were fitted.")
        samples = Samples(values, batch=batch)
        for step in self.steps:
            samples = step.apply(samples)
        return samples.values

    @cached_property
    def sources(self) -> np.ndarray:
        """The input column of each output column, ascending."""
        sources = np.arange(self.inputs)
        for step in self.steps:
            sources = sources[step.sources(len(sources))]
        return sources

    def formula(self, coefficients: np.ndarray, intercepts: np.ndarray) -> list[Term]:
        """A linear model of the output columns, as terms of the input columns. The intercept is first."""
        terms = [Term("intercept", intercepts.astype(float))]
        terms += [Term("value", each.astype(float), column) for column, each in enumerate(coefficients)]
        for step in reversed(self.steps):
            terms = step.in_inputs(terms)
        return terms

    def to_state(self) -> dict[str, Any]:
        steps = [
            {"step": step.name} | {field.name: getattr(step, field.name) for field in fields(step)}
            for step in self.steps
        ]
        return {"inputs": self.inputs, "steps": steps}

    @classmethod
    def from_state(cls, state: Mapping[str, Any]) -> Self:
        steps = tuple(Step.by_name[each["step"]].from_state(each) for each in state["steps"])
        return cls(steps, state["inputs"])

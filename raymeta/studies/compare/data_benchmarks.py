"""The data of a comparison: its paired resplits, its tasks as benchmarks, and the baselines beside them."""

import os
from collections.abc import Callable, Mapping
from dataclasses import replace
from fractions import Fraction
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from raymeta import optimizers
from raymeta.analysis.case import Case
from raymeta.data import DataOptions, load_dataset
from raymeta.data.dataset import Dataset
from raymeta.data.splits import assign_folds
from raymeta.descriptions import fingerprint
from raymeta.engine.plan import Plan, Shared, WorkerCrashed, call, gather
from raymeta.errors import UserError, check_budget
from raymeta.estimators.candidates import gpus_for
from raymeta.estimators.network_base import BaseNetwork
from raymeta.estimators.network_settings import check_settings, network_of
from raymeta.procedure.baselines import BaselineRun
from raymeta.procedure.folds import FoldTables, OuterFold, StudyData, fold_name
from raymeta.seeds import derive_seed
from raymeta.studies.compare.algorithms import Algorithm, Solver
from raymeta.studies.compare.data_runs import DataRun, TableFacts, held_out_scores
from raymeta.studies.compare.data_tasks import DataTask, named_task
from raymeta.studies.compare.functions import blaming, retry_run
from raymeta.studies.compare.records import Record
from raymeta.targets import target_of

MEASURES = {"auc": "AUC", "mcc": "MCC", "r2": "R²", "c_index": "Harrell's C"}
FINEST_SHARE = 20  # the held-out share is a whole number of folds out of at most this many
RUNS_AT_ONCE = 16  # of those whose candidates are tasks, as each holds a copy of its training rows


class Baselines(NamedTuple):
    rows: list[dict[str, Any]]  # one for each baseline and run
    test_share: float
    # A proportion of this many would vary as the score over all runs does. None for R squared.
    patients: float | None
    metric: str
    name: str  # of their rows in the table of held-out scores
    cases: list[Case]  # the tasks on the same data

    @property
    def scores(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)


class TaskSet:
    """Every task, algorithm and baseline meets the same split in the same run."""

    def __init__(
        self, data: Any, options: dict[str, Any], max_features: Any, test_share: float, name: str = ""
    ) -> None:
        self.name = name  # in a study of several tables
        if not 0.05 <= test_share <= 0.5:
            raise UserError(f"`--test-share` must be from 0.05 to 0.5, not {test_share!r}.")
        self.max_features = _checked_limit(max_features)
        self._share = Fraction(test_share).limit_denominator(FINEST_SHARE)
        self.test_share = float(self._share)
        reading = DataOptions(**options)
        self.dataset = _on_fixed_panel(load_dataset(data, reading))
        self.target = target_of(self.dataset)
        self.target.check_share(self.dataset.y, self.dataset.groups, self._share)
        self.settings = {
            "max_features": self.max_features,
            "test_share": self.test_share,
            "data": reading.model_dump(),
        }
        self.tables = FoldTables(StudyData.of(self.dataset))
        self.facts = Shared(TableFacts(self.dataset.names, self.dataset.keep, self.target))
        self.fold = cache(self._fold)
        self.has_weights = False
        self.cases: list[Case] = []

    def label(self, task: str) -> str:
        return f"{self.name}: {task}" if self.name else task

    def benchmark(
        self,
        given: str | DataTask,
        evaluations: int | None,
        fitness: Any = None,
        timeout: float | None = None,
    ) -> "DataBenchmark":
        if isinstance(given, str):
            fixed = self.dataset.fixed_panel is not None and given.lower() != "select"
            given = named_task(given.lower(), None if fixed else self.max_features, self.target, fitness)
        elif not isinstance(given, DataTask):
            raise UserError(f"{type(given).__name__} is not a problem. Wrap it: raymeta.DataTask(estimator).")
        given.check(self.target)
        self.has_weights |= given.kind == "weights"
        benchmark = DataBenchmark(given, self, evaluations, timeout)
        self.cases.append(benchmark.case)
        return benchmark

    def plan_baselines(self, study_seed: int, runs: int) -> Plan[Baselines]:
        every = self.target.baselines()
        linear = {name: every[name] for name in self.target.linear_baselines}
        baselines = BaselineRun(linear, self.target, self.tables, self.max_features)

        def plan(run: int) -> Plan[dict[str, dict[str, Any]]]:
            fold, data = self.fold(split_seed(study_seed, run)), self.tables.whole.value
            answers = yield from baselines.plan(fold)
            return {name: held_out_scores(data, fold.outer, answers[name], self.target) for name in linear}

        scores = yield from gather({str(run): plan(run) for run in range(runs)}, self.tables.at_once(runs))
        rows = [
            {"model": name, "run": run} | scores[str(run)][name] for name in linear for run in range(runs)
        ]
        ever_held_out = 1 - (1 - self.test_share) ** runs
        patients = self.target.effective_patients(self.dataset.y, self.dataset.groups)
        return Baselines(
            rows,
            self.test_share,
            None if patients is None else ever_held_out * patients,
            self.target.primary,
            self.label("baseline"),
            self.cases,
        )

    def _fold(self, seed: int) -> OuterFold:
        folds = assign_folds(
            self.target.strata(self.dataset.y), self.dataset.groups, self._share.denominator, seed
        )
        return OuterFold.of(
            fold_name(0, 0), folds < self._share.numerator, self.tables.whole.value, self.target, seed
        )


def _checked_limit(max_features: Any) -> int | None:
    if isinstance(max_features, str):
        max_features = int(max_features) if max_features.isdecimal() else max_features.lower()
    return None if max_features in ("all", None) else check_budget("`--max-features`", max_features, 1, 10**9)


def split_seed(study_seed: int, run: int) -> int:
    return derive_seed(study_seed, "resplit", run)


def task_sets(data: Any, options: dict[str, Any], max_features: Any, test_share: float) -> list[TaskSet]:
    """One for a table; and one each for a list of tables, or a mapping from names to them."""
    if not isinstance(data, list | Mapping):
        data = [data]
    entries = [_entry(each, options) for each in (data.values() if isinstance(data, Mapping) else data)]
    if not entries:
        raise UserError("data names no table.")
    if len(entries) == 1:
        return [TaskSet(*entries[0], max_features, test_share)]
    names = list(map(str, data)) if isinstance(data, Mapping) else _names([each for each, _ in entries])
    sets = []
    for name, entry in zip(names, entries, strict=True):
        try:
            sets.append(TaskSet(*entry, max_features, test_share, name))
        except UserError as error:
            raise UserError(f"In {name}: {error}") from error
        kind = sets[-1].target.task
        if kind != sets[0].target.task:
            raise UserError(
                f"{names[0]} is for {sets[0].target.task}, and {name} for {kind}. Compare them separately."
            )
        twin = next((each for each in sets[:-1] if each.dataset.hash == sets[-1].dataset.hash), None)
        if twin:
            raise UserError(f"{twin.name} and {name} hold the same data, which would count twice. Drop one.")
    return sets


def _entry(given: Any, options: dict[str, Any]) -> tuple[Any, dict[str, Any]]:
    """A table and its reading options, from the table, "FILE:TARGET", or a mapping with the key "data"."""
    if isinstance(given, Mapping):
        if "data" not in given:
            raise UserError('Give a table with options of its own as {"data": FILE, "target": COLUMN}.')
        return given["data"], options | {key: value for key, value in given.items() if key != "data"}
    if isinstance(given, str | Path):
        file, _, target = str(given).rpartition(":")
        if os.path.isfile(file) and not os.path.exists(given):  # noqa: PTH110, PTH113 (these never raise)
            return Path(file), options | {"target": target}
    return given, options


def _names(tables: list[Any]) -> list[str]:
    """Each file's name without its endings; numbered where those repeat."""
    names = [
        Path(each).name.partition(".")[0] if isinstance(each, str | Path) else "table" for each in tables
    ]
    return [f"{name} {n}" if names.count(name) > 1 or not name else name for n, name in enumerate(names, 1)]


class DataBenchmark:
    """One task of a comparison. Its `dim` is the number of features in the data."""

    is_trusted = False

    def __init__(
        self, task: DataTask, tasks: TaskSet, evaluations: int | None, timeout: float | None
    ) -> None:
        self._task, self._tasks = task, tasks
        self._timeout = getattr(task.estimator, "trial_timeout", None) or timeout
        self._by_candidate = self._timeout is not None and task.has_single_candidates
        self.runs_at_once = tasks.tables.at_once(RUNS_AT_ONCE) if self._by_candidate else None
        self.evaluations = check_budget(
            "`--evaluations`", evaluations or task.estimator.evaluations, 1, 10**12
        )
        metric = task.metric or tasks.target.primary
        measure = f"held-out {MEASURES.get(metric, metric.replace('_', ' '))}"
        self.case = Case(
            problem=tasks.label(task.name or task.kind),
            dim=len(tasks.dataset.names),
            column=metric,
            measure=measure,
            higher_is_better=True,
            test_share=tasks.test_share,
            family=tasks.label("every task"),
        )

    def seed(self, study_seed: int, run: int) -> int:
        return split_seed(study_seed, run)

    def takes(self, algorithm: Algorithm) -> bool:
        return self._task.kind == "weights" or not isinstance(algorithm, Solver)

    def check(self, algorithms: list[Any]) -> None:
        task = self._task
        selector = task.estimator if task.kind == "select" else task.filter
        if selector is not None:
            selector.check_settings()
            if len(self._tasks.facts.value.kept(selector.keep)) > (selector.max_features or np.inf):
                raise UserError(
                    "More features are kept than `--max-features` allows. Raise it, or keep fewer."
                )
        if (
            task.kind == "tune"
            and task.estimator.space is None
            and not isinstance(task.estimator.estimator, BaseNetwork)
        ):
            raise UserError("This MetaSearchCV needs a space, such as {'C': Real(0.01, 100, log=True)}.")
        columns = min(self.case.dim, (selector and selector.max_features) or self.case.dim)
        for algorithm in algorithms:
            estimator = task.estimator_for(algorithm, self.evaluations, 0)
            dim = 1
            if task.kind == "weights":
                check_settings(estimator)
                dim = network_of(estimator, columns, estimator.head_for(self._tasks.dataset.y)).size
            if not isinstance(algorithm, Solver):
                with blaming(algorithm):
                    optimizers.create(algorithm, [(0, 1)] * dim, evaluations=self.evaluations, seed=0)

    def source(self) -> str:
        return fingerprint(vars(self._task), sources=True)

    def plan(
        self, algorithm: Algorithm, run: int, seed: int, advance: Callable[[float], None]
    ) -> Plan[Record]:
        tasks = self._tasks
        search = DataRun(self._task, algorithm, self.evaluations, seed, tasks.fold(seed).outer)
        record = None
        if not self._by_candidate:
            try:
                gpus = gpus_for(self._task.estimator)
                record = yield from call(
                    DataRun.whole, search, tasks.tables.whole, tasks.facts, gpus=gpus, retry=retry_run
                )
            except WorkerCrashed:  # candidate by candidate, only those that crash will fail
                if not self._task.has_single_candidates:
                    raise
        if record is None:
            record = yield from search.plan(tasks.tables.of(search.split), tasks.facts.value, self._timeout)
        advance(1)
        return record


def _on_fixed_panel(dataset: Dataset) -> Dataset:
    """With --features, the others take no part."""
    if dataset.fixed_panel is None:
        return dataset
    columns = np.union1d(dataset.fixed_panel, dataset.keep).astype(int)
    return replace(dataset.select(columns=columns), fixed_panel=list(range(len(columns))))

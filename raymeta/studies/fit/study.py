"""The nested evaluation: every method and baseline on every outer fold, all in flight together."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any

from raymeta.analysis.verdict import MODEL
from raymeta.data import load_dataset
from raymeta.data.dataset import Dataset
from raymeta.data.options import DataOptions
from raymeta.data.preprocess import MOST_LEVELS
from raymeta.engine.plan import Plan, Shared, gather
from raymeta.errors import UserError, listing, unknown_name
from raymeta.results.models import FINAL
from raymeta.studies.fit import baselines
from raymeta.studies.fit.folds import OuterFold, StudyData, assign_outer_folds, outer_folds
from raymeta.studies.fit.learning import learn, task_count
from raymeta.studies.fit.method import Method
from raymeta.studies.fit.outputs import FitResult, FoldResult, write_outputs
from raymeta.studies.session import study_session
from raymeta.targets import Target, target_of

MOST_PARTS = 1_000
CELLS_IN_FLIGHT = 250_000_000  # 1 GB


def fit(
    data: Any,
    target: str | int | None = None,
    *,
    folds: int = 5,
    repeats: int = 1,
    sensitivity: float | None = None,
    horizons: float | Sequence[float] | None = None,
    rivals: Mapping[str, Method] | None = None,
    out: str | Path | None = None,
    seed: int = 0,
    workers: int | None = None,
    address: str | None = None,
    progress: bool = False,
    **options: Any,
) -> FitResult:
    """Choose a panel, tune a classifier, and score that whole procedure on held-out patients.

    `data` is a file or a DataFrame. `options` are the fields of `Method` (`max_features`, `optimizer`,
    `model`, `evaluations`, ...) and of `DataOptions` (`labels`, `group`, `drop`, `classes`, `keep`, ...).
    `rivals` are further methods to score on the same folds. With two classes, `sensitivity` sets the
    threshold. For survival, `horizons` are the times at which survival is predicted and scored.
    The same call on the same `out` resumes.
    """
    method, data_options = _split_options(target=target, **options)
    dataset = load_dataset(data, data_options, canonical=True)
    outcome = target_of(dataset, sensitivity, horizons)
    methods = _named_methods(method, rivals or {}, outcome)
    _check_design(dataset, outcome, folds, repeats, seed)
    for each in methods.values():
        each.check(dataset, outcome)

    design = {
        "folds": folds,
        "repeats": repeats,
        "sensitivity": sensitivity,
        "horizons": horizons,
        "seed": seed,
    }
    described = {name: each.describe() for name, each in methods.items()}
    with study_session(
        out,
        kind="fit",
        settings={**described.pop(MODEL), **design, "rivals": described, "data": data_options.model_dump()},
        data_hash=dataset.hash,
        sources={name: digest for each in methods.values() for name, digest in each.sources().items()},
        workers=workers,
        address=address,
        progress=progress,
        keep_journal=False,
        isolated=any(each.runs_own_code for each in methods.values()),
    ) as session:
        if not session.finished:
            if progress:
                print(*dataset.briefing(), sep="\n", file=sys.stderr)
            rows = StudyData.of(dataset)
            held_out = assign_outer_folds(rows, outcome, folds, repeats, seed)
            evaluation = _Evaluation(dataset, outcome, methods, outer_folds(rows, outcome, held_out, seed))
            results = session.run(evaluation.plan(), total=evaluation.task_count())
            write_outputs(session.folder, dataset, outcome, method, held_out, results)
            session.write_report()
    return FitResult(session.folder.path)


class _Evaluation:
    def __init__(
        self, dataset: Dataset, target: Target, methods: Mapping[str, Method], parts: list[OuterFold]
    ) -> None:
        self._dataset, self._methods, self._parts = dataset, methods, parts
        self._table = Shared(StudyData.of(dataset))
        self._target = target
        cap = methods[MODEL].max_features
        size = len(dataset.fixed_panel or ()) or (None if cap == "all" else cap)
        self._baselines = baselines.baselines_for(dataset, target, self._table, size)

    def plan(self) -> Plan[dict[str, FoldResult]]:
        return gather({part.name: self._plan_part(part) for part in self._parts}, self._parts_in_flight())

    def _parts_in_flight(self) -> int:
        """All of them, unless their inner folds would crowd the memory, as without selection they can."""
        part, features = self._parts[0], len(self._dataset.names)
        caps = (method.max_features for method in self._methods.values())
        columns = sum(min(cap, features) if isinstance(cap, int) else features for cap in caps)
        columns += min(columns, len(self._dataset.categories)) * MOST_LEVELS
        return max(1, CELLS_IN_FLIGHT // (len(part.inner) * len(part.validation_rows) * columns))

    def task_count(self) -> int:
        return sum(
            task_count(self._methods_of(part), self._dataset, self._target, part)
            + sum(each.task_count(part) for each in self._baselines_of(part).values())
            for part in self._parts
        )

    def _methods_of(self, part: OuterFold) -> Mapping[str, Method]:
        return {MODEL: self._methods[MODEL]} if part.name == FINAL else self._methods

    def _baselines_of(self, part: OuterFold) -> Mapping[str, baselines.BaselineRun]:
        return {} if part.name == FINAL else self._baselines

    def _plan_part(self, part: OuterFold) -> Plan[FoldResult]:
        methods = learn(self._methods_of(part), self._dataset, self._target, self._table, part, saved=MODEL)
        fitted = {name: baseline.plan(part) for name, baseline in self._baselines_of(part).items()}
        both: list[Plan[Any]] = [methods, gather(fitted)]
        learned, answers = yield from gather(both)
        guess = self._target.guess(self._table.value.y[part.outer.train], len(part.outer.valid))
        return FoldResult(learned, {self._target.guess_name: guess, **answers})


def _split_options(**options: Any) -> tuple[Method, DataOptions]:
    of_method = [each.name for each in fields(Method)]
    for name in options:
        if name not in (known := [*of_method, *DataOptions.model_fields]):
            raise unknown_name("option", name, known)
    method = Method(**{name: options.pop(name) for name in of_method if name in options})
    return method, DataOptions(**options)


def _named_methods(method: Method, rivals: Mapping[str, Method], target: Target) -> dict[str, Method]:
    reserved = {MODEL, target.guess_name, *target.baselines(), baselines.KEPT_ONLY, baselines.BATCH_ONLY}
    if taken := sorted(reserved & set(rivals)):
        raise UserError(f"A rival cannot be called {listing(taken)}: the study uses that name. Rename it.")
    return {MODEL: method, **rivals}


def _check_design(dataset: Dataset, target: Target, folds: int, repeats: int, seed: int) -> None:
    if seed < 0:
        raise UserError(f"--seed must be 0 or more, not {seed}.")
    if repeats < 1 or folds * repeats > MOST_PARTS:
        raise UserError(f"--repeats must be 1 or more, and --folds times --repeats at most {MOST_PARTS:,}.")
    target.check(dataset.y, dataset.groups, folds)

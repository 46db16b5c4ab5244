"""`fit`: its options, their checks, and the study from the table to the report."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, Literal

from raymeta.analysis.verdict import BATCH_ONLY, KEPT_ONLY, MODEL
from raymeta.data import load_dataset
from raymeta.data.dataset import Dataset
from raymeta.data.options import DataOptions
from raymeta.engine.private_ray import starting_ray
from raymeta.errors import UserError, check_count, listing, unknown_name
from raymeta.procedure.folds import CrossValidation, Split
from raymeta.procedure.method import Method
from raymeta.studies.fit.evaluation import Evaluation
from raymeta.studies.fit.outputs import FitResult, write_outputs
from raymeta.studies.fit.validation import ValidationCohort
from raymeta.studies.patients import check_subgroups
from raymeta.studies.session import study_session
from raymeta.targets import Target, target_of

MOST_FOLDS, MOST_PERMUTATIONS = 1_000, 10_000


def fit(
    data: Any,
    target: str | int | None = None,
    *,
    folds: int | Literal["batch"] = 5,
    repeats: int = 1,
    permutations: int = 0,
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
    """Choose a panel and a model, and score that whole procedure on held-out patients.

    Parameters
    ----------
    data : path or DataFrame
        The samples.
    target : str or int, optional
        The column of classes or numbers. For survival, give the options `time` and `event` instead.
    folds : int or "batch", default=5
        The outer folds. "batch" holds out each value of the `batch` column in turn.
    repeats : int, default=1
        Times to repeat the outer folds with another shuffle. There can be 1,000 folds in all.
    permutations : int, default=0
        Times to run the whole procedure on shuffled outcomes, for a p-value. At most 10,000.
    sensitivity : float, optional
        With two classes, the sensitivity at which the threshold aims.
    horizons : float or list of float, optional
        For survival, the times at which it is predicted and scored.
    rivals : dict of Method, optional
        Further methods to score on the same folds.
    out : path, optional
        The results folder. By default its name follows from the data and the settings. The same call on
        the same folder resumes.
    seed : int, default=0
        Fixes the result, whatever the workers.
    workers : int, optional
        How many processes compute. By default every core does, through Ray. 1 needs no Ray.
    address : str, optional
        A running Ray cluster to use.
    progress : bool, default=False
        Whether to show how the data were read, and a progress bar.
    **options
        The fields of `Method` (`max_features`, `model`, `optimizer`, ...) and of `DataOptions` (`labels`,
        `group`, `drop`, `classes`, `keep`, `batch`, `validate_on`, `subgroups`, ...).

    Returns
    -------
    FitResult
        The results folder.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> iris = load_iris(as_frame=True).frame
    >>> result = fit(iris, "target", max_features=2, model="naive-bayes", folds=2, workers=1, out="iris")
    >>> len(result.panel) <= 2, result.scores["raymeta"]["balanced_accuracy"]["mean"] > 0.9
    (True, True)
    """
    method, data_options = _split_options(target=target, **options)
    with starting_ray(workers, address):
        dataset = load_dataset(data, data_options, canonical=True)
        outcome = target_of(dataset, sensitivity, horizons)
        methods = _named_methods(method, rivals or {}, outcome)
        cv = _cross_validation(dataset, outcome, folds, repeats, permutations, seed)
        for each in methods.values():
            each.check(dataset, outcome)
        check_subgroups(dataset.characteristics[dataset.schema.subgroups])
        validation = ValidationCohort.of(data, data_options, dataset) if data_options.validate_on else None

        described = {name: each.describe() for name, each in methods.items()}
        settings = described.pop(MODEL) | {"folds": folds, "repeats": repeats, "permutations": permutations}
        settings |= {"sensitivity": sensitivity, "horizons": horizons, "seed": seed}
        with study_session(
            out,
            kind="fit",
            settings=settings | {"rivals": described, "data": data_options.model_dump()},
            data_hash=dataset.hash if validation is None else validation.hash,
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
                evaluation = Evaluation(dataset, outcome, methods, cv)
                found = session.run(evaluation.plan(), total=evaluation.task_count())
                write_outputs(session.folder, dataset, outcome, method, found, validation)
                session.write_report()
    return FitResult(session.folder.path)


def _split_options(**options: Any) -> tuple[Method, DataOptions]:
    of_method = [each.name for each in fields(Method)]
    known = [*of_method, *DataOptions.model_fields]
    for name in options:
        if name not in known:
            raise unknown_name("option", name, known)
    method = Method(**{name: options.pop(name) for name in of_method if name in options})
    return method, DataOptions(**options)


def _named_methods(method: Method, rivals: Mapping[str, Method], target: Target) -> dict[str, Method]:
    taken = sorted({MODEL, target.guess_name, *target.baselines(), KEPT_ONLY, BATCH_ONLY} & set(rivals))
    if taken:
        raise UserError(f"A rival cannot be called {listing(taken)}: the study uses that name. Rename it.")
    return {MODEL: method, **rivals}


def _cross_validation(
    dataset: Dataset, target: Target, folds: int | str, repeats: int, permutations: int, seed: int
) -> CrossValidation:
    check_count("`--seed`", seed, least=0)
    check_count("`--repeats`", repeats)
    check_count("`--permutations`", permutations, least=0)
    if permutations > MOST_PERMUTATIONS:
        raise UserError(f"`--permutations` must be at most {MOST_PERMUTATIONS:,}, not {permutations:,}.")
    if folds == "batch":
        return CrossValidation(_count_batches(dataset, target, repeats), 1, seed, permutations, dataset.batch)
    if isinstance(folds, str):
        raise UserError(f"`--folds` takes a number, or batch to hold out one batch at a time, not {folds!r}.")
    check_count("`--folds`", folds, least=2)
    if folds * repeats > MOST_FOLDS:
        raise UserError(f"`--folds` times `--repeats` must be at most {MOST_FOLDS:,}.")
    target.check(dataset.y, dataset.groups, folds)
    return CrossValidation(folds, repeats, seed, permutations)


def _count_batches(dataset: Dataset, target: Target, repeats: int) -> int:
    """The number of batches, once it is certain that each can be held out."""
    if dataset.batch is None:
        raise UserError("`--folds batch` needs the column of sites or batches. Name it with `--batch`.")
    if repeats != 1:
        raise UserError("`--folds batch` makes the same folds every time. Leave out `--repeats`.")
    count = len(dataset.batch_names)
    if not 2 <= count <= MOST_FOLDS:
        raise UserError(
            f"`--folds batch` needs 2 to {MOST_FOLDS:,} batches, not {count:,}. Give a number of folds."
        )
    for code, name in enumerate(dataset.batch_names):
        train = Split.holding_out(dataset.batch == code, dataset.groups).train
        if not len(train):
            raise UserError(
                f"Every patient has a sample in batch {name!r}, which leaves none. Give a number of folds."
            )
        try:
            target.check(dataset.y[train], dataset.groups[train], 2)
        except UserError as error:
            raise UserError(
                f"With batch {name!r} held out, too little is left to train on. {error}"
            ) from None
    return count

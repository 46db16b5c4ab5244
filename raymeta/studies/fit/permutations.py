"""The permutation test: the whole procedure again, on outcomes shuffled among the patients."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from raymeta.analysis.intervals import Sampling
from raymeta.analysis.verdict import MODEL
from raymeta.engine.plan import Plan, Shared, call, gather, run_inline
from raymeta.procedure.folds import CrossValidation, OuterFold, StudyData, assemble, held_out_masks
from raymeta.procedure.learning import learn
from raymeta.procedure.method import Method
from raymeta.seeds import derive_seed
from raymeta.targets import Target

PERMUTATIONS_IN_FLIGHT = 500
STEPS = 40  # of progress: about as many tasks as one fold of the study itself has


def shuffled(y: np.ndarray, groups: np.ndarray, blocks: np.ndarray, seed: int) -> np.ndarray:
    """Outcomes dealt anew within each of `blocks` (n,), so that rows of a patient stay as alike as they were.

    If each patient has one outcome, patients trade it. Otherwise those with equally many rows trade all their
    outcomes, which are then shuffled within the patient.
    """
    rng, result = np.random.default_rng(seed), y.copy()
    _, first, codes = np.unique(groups, return_index=True, return_inverse=True)
    if (y == y[first][codes]).all():
        # A patient with rows in several blocks must keep one outcome, so trades it with others who span them.
        spans = pd.Series(blocks).groupby(codes).agg(["min", "max"])
        blocks = np.unique(spans.to_numpy(), axis=0, return_inverse=True)[1].ravel()[codes]
    for block in np.unique(blocks):
        rows = np.flatnonzero(blocks == block)
        _, first, codes, sizes = np.unique(
            groups[rows], return_index=True, return_inverse=True, return_counts=True
        )
        if (y[rows] == y[rows[first]][codes]).all():
            result[rows] = y[rows[rng.permutation(first)]][codes]
            continue
        givers = np.lexsort((rng.random(len(rows)), rng.permutation(len(sizes))[codes], sizes[codes]))
        result[rows[np.lexsort((codes, sizes[codes]))]] = y[rows[givers]]
    return result


def plan_permutations(
    method: Method, target: Target, data: Shared[StudyData], cv: CrossValidation
) -> Plan[list[float | None]]:
    """The primary score of each shuffle. Each of its outer folds is one task."""
    gpus = method.gpus(target)

    def one(number: int) -> Plan[float | None]:
        predictions = yield from gather(
            call(_fold_predictions, method, target, data, cv, number, place, gpus=gpus, steps=STEPS)
            for place in range(cv.count)
        )
        return (yield from call(_score, target, data, cv, number, predictions))

    return gather(map(one, range(cv.permutations)), PERMUTATIONS_IN_FLIGHT)


def _permuted(
    data: StudyData, target: Target, cv: CrossValidation, number: int
) -> tuple[StudyData, np.ndarray]:
    """The data shuffled within each batch, so that detecting the batch is no finding; and its outer folds."""
    blocks = np.zeros(len(data.y)) if data.batch is None else data.batch
    data = replace(data, y=shuffled(data.y, data.groups, blocks, derive_seed(cv.seed, "permutation", number)))
    return data, cv.assign(data, target)


def _fold_predictions(
    method: Method, target: Target, data: StudyData, cv: CrossValidation, number: int, place: int
) -> np.ndarray:
    data, numbers = _permuted(data, target, cv, number)
    name, held = list(held_out_masks(numbers))[place]
    fold = OuterFold.of(name, held, data, target, cv.seed, by_site=cv.by_site)
    table = Shared(data.for_fold(fold.outer.train))
    return run_inline(learn({MODEL: method}, target, table, fold))[MODEL].predictions


def _score(
    target: Target, data: StudyData, cv: CrossValidation, number: int, predictions: list[np.ndarray]
) -> float | None:
    data, numbers = _permuted(data, target, cv, number)
    scorer = target.scorer(data.y, Sampling.of(data.groups, numbers, sites=data.batch))
    return scorer.value(target.primary, assemble(numbers, predictions))


def permutation_summary(
    target: Target, observed: float | None, scores: list[float | None], within_sites: bool
) -> dict[str, Any]:
    """The real outcomes count as one of the shuffles, so p is never 0. An undefined score counts against."""
    reached = sum(score is None or observed is None or score >= observed - 1e-12 for score in scores)
    return {
        "metric": target.primary,
        "observed": observed,
        "scores": scores,
        "within_sites": within_sites,
        "p": (1 + reached) / (1 + len(scores)),
    }

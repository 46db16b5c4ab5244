"""Whether a model beats its baselines, from the paired difference in balanced accuracy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr

from raymeta.analysis.intervals import Z, pseudovalues
from raymeta.analysis.metrics import ratio
from raymeta.analysis.resampled import corrected_t_test
from raymeta.errors import listing
from raymeta.wording import in_words

MODEL, PRIMARY = "raymeta", "balanced_accuracy"
KEPT_ONLY, BATCH_ONLY = "kept-only", "batch-only"  # baselines
BETTER, WORSE, UNCLEAR = "better", "worse", "no clear difference"


def outcome_of(low: float, high: float) -> str:
    """What a lead with this interval shows."""
    return BETTER if low > 0 else WORSE if high < 0 else UNCLEAR


def paired_difference(
    leads: np.ndarray,
    *,
    labels: np.ndarray,
    patients: np.ndarray,
    folds: np.ndarray,
    test_share: float,
    step: float = 1,
) -> dict[str, Any]:
    """One model's lead over another in balanced accuracy, with its interval, p-value and outcome.

    `leads` (repeats, n) is 1 where only the first got a row right, and -1 where only the second did.
    Any other difference within that range will do too, if `step` is the size of a large one.
    `folds` (repeats, n), `labels` and `patients` (n,) are numbered from 0. A few folds can agree by luck, so
    the corrected t-test counts only as far as McNemar's test on the patients agrees with it.
    """
    sizes = np.bincount(labels)
    weights = 1 / (np.count_nonzero(sizes) * sizes[labels])
    by_patient = np.bincount(patients, weights * leads.mean(axis=0))
    lead = float(by_patient.sum())
    # One more disagreement each way (Bonett and Price) keeps equal predictions from giving a width of 0.
    error = np.sqrt((by_patient**2).sum() + 2 * step**2 * (np.bincount(patients, weights) ** 3).sum())
    by_fold = np.concatenate([_fold_leads(*each, labels) for each in zip(leads, folds, strict=True)])
    test = corrected_t_test(by_fold - by_fold.mean() + lead, test_share)
    low, high = max(min(test.low, lead - Z * error), -1), min(max(test.high, lead + Z * error), 1)
    return {
        "mean": lead,
        "low": float(low),
        "high": float(high),
        "p": max(test.p, float(2 * ndtr(-abs(lead) / (error or 1)))),
        "outcome": outcome_of(low, high),
    }


def _fold_leads(leads: np.ndarray, folds: np.ndarray, labels: np.ndarray) -> np.ndarray:
    shape = (folds.max() + 1, labels.max() + 1)
    cells = np.ravel_multi_index((folds, labels), shape)
    sums, rows = (np.bincount(cells, each, shape[0] * shape[1]).reshape(shape) for each in (leads, None))
    sums, rows = sums[:, rows.any(axis=0)], rows[:, rows.any(axis=0)]
    without = ratio(sums.sum(axis=0) - sums, rows.sum(axis=0) - rows)
    return pseudovalues(sums.sum(axis=0) / rows.sum(axis=0), without).mean(axis=1)


def verdict(
    scores: Mapping[str, Any],
    comparisons: Mapping[str, Any],
    *,
    subject: str,
    cohort: bool,
    absent: Sequence[str] = (),
    metric: str = PRIMARY,
    title: str = "Balanced accuracy",
    guess: str = "majority",
) -> str:
    """One sentence: the score, its interval, and how it stands against the baselines, bad news first."""
    score = scores[subject][metric]
    rows = "this cohort" if cohort else "held-out samples"
    if absent:
        rows += f", which has no sample of {listing(absent, 5)},"
    if None in score.values():
        return f"{title} cannot be computed on {rows}: the outcomes are too few or too alike."
    opening = "{} on {} is {mean:.{d}f} (95% interval {low:.{d}f} to {high:.{d}f})"
    digits = 2 if score["high"] - score["low"] >= 0.04 else 3
    worse, unclear, better = (
        [name for name, each in comparisons.items() if each["outcome"] == outcome]
        for outcome in (WORSE, UNCLEAR, BETTER)
    )

    def named(baselines: Sequence[str]) -> str:
        return in_words(f"{name} ({scores[name][metric]['mean']:.{digits}f})" for name in baselines)

    clauses = []
    if worse:
        one = len(worse) == 1
        clauses.append(
            f"the baseline{'' if one else 's'} {named(worse)} {'beats' if one else 'beat'} {subject}"
        )
    if guess in unclear:
        clauses.append(f"{subject} is not clearly better than guessing")
    if better:
        clauses.append(f"{subject} beats {'every baseline: ' * (better == list(comparisons))}{named(better)}")
    if unclear:
        clauses.append(f"there is no clear difference from {named(unclear)}")
    return "; ".join([opening.format(title, rows, d=digits, **score), *clauses]) + "."

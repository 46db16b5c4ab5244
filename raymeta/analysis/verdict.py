"""Whether a model beats its baselines, from the paired difference in balanced accuracy."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import ndtr

from raymeta.analysis.intervals import Z
from raymeta.analysis.resampled import corrected_t_test
from raymeta.errors import listing

MODEL, PRIMARY = "raymeta", "balanced_accuracy"
BETTER, WORSE, UNCLEAR = "better", "worse", "no clear difference"


def compare(
    difference: float,
    by_fold: np.ndarray,
    by_row: np.ndarray,
    *,
    labels: np.ndarray,
    patients: np.ndarray,
    test_share: float,
) -> dict[str, Any]:
    """The model's lead over a baseline, with its interval, p-value and outcome.

    `by_fold` (splits,) is the lead in each fold, and `by_row` (n,) in the share of repeats that got the row right.
    A few folds can agree by luck, so the corrected t-test counts only as far as McNemar's test on patients agrees.
    """
    folds = corrected_t_test(by_fold - by_fold.mean() + difference, test_share)
    sizes = np.bincount(labels)
    weights = 1 / (np.count_nonzero(sizes) * sizes[labels])
    by_patient, patient_weights = np.bincount(patients, weights * by_row), np.bincount(patients, weights)
    # One more disagreement each way (Bonett and Price) keeps equal predictions from giving a width of 0.
    error = np.sqrt((by_patient**2).sum() + 2 * (patient_weights**3).sum())
    low, high = (
        max(min(folds.low, difference - Z * error), -1),
        min(max(folds.high, difference + Z * error), 1),
    )
    return {
        "metric": PRIMARY,
        "mean": difference,
        "low": float(low),
        "high": float(high),
        "p": max(folds.p, float(2 * ndtr(-abs(difference) / error))),
        "outcome": BETTER if low > 0 else WORSE if high < 0 else UNCLEAR,
    }


def verdict(
    scores: Mapping[str, Any],
    comparisons: Mapping[str, Any],
    *,
    subject: str,
    cohort: bool,
    absent: Sequence[str],
) -> str:
    """One sentence: the score, its interval, and how it stands against the baselines, bad news first."""
    score = scores[subject][PRIMARY]
    rows = "this cohort" if cohort else "held-out samples"
    if absent:
        rows += f", which has no sample of {listing(absent, 5)},"
    opening = f"Balanced accuracy on {rows} is {score['mean']:.2f} (95% interval {score['low']:.2f} to {score['high']:.2f})"
    worse, unclear, better = (
        [name for name, each in comparisons.items() if each["outcome"] == outcome]
        for outcome in (WORSE, UNCLEAR, BETTER)
    )

    def named(baselines: Sequence[str]) -> str:
        *first, last = [f"{name} ({scores[name][PRIMARY]['mean']:.2f})" for name in baselines]
        return f"{', '.join(first)} and {last}" if first else last

    clauses = []
    if worse:
        one = len(worse) == 1
        clauses.append(
            f"the baseline{'' if one else 's'} {named(worse)} {'beats' if one else 'beat'} {subject}"
        )
    if "majority" in unclear:
        clauses.append(f"{subject} is not clearly better than guessing")
    if better:
        clauses.append(f"{subject} beats {'every baseline: ' * (better == list(comparisons))}{named(better)}")
    if unclear:
        clauses.append(f"there is no clear difference from {named(unclear)}")
    return "; ".join([opening, *clauses]) + "."

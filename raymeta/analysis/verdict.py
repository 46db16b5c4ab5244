"""Whether a model beats its baselines, in a word and in a sentence."""

from collections.abc import Mapping, Sequence

from raymeta.analysis.intervals import Difference, Score
from raymeta.wording import in_words

MODEL, FORMULA = "raymeta", "formula"
KEPT_ONLY, BATCH_ONLY = "kept-only", "batch-only"  # baselines
BETTER, WORSE, UNCLEAR = "better", "worse", "no clear difference"


class Lead(Difference):
    """One model's lead over another."""

    metric: str
    outcome: str


def outcome_of(lead: Score) -> str:
    """What a lead with this interval shows."""
    if lead["low"] is None or lead["high"] is None:
        return UNCLEAR
    if lead["low"] > 0:
        return BETTER
    return WORSE if lead["high"] < 0 else UNCLEAR


def verdict(
    scores: Mapping[str, Score], leads: Mapping[str, Lead], *, title: str, rows: str, guess: str
) -> str:
    """One sentence: the first model's score on `rows`, and how it stands to the others, bad news first."""
    subject, score = next(iter(scores.items()))
    mean, low, high = score["mean"], score["low"], score["high"]
    if mean is None or low is None or high is None:
        return f"{title} cannot be computed on {rows}: the outcomes are too few or too alike."
    digits = 2 if high - low >= 0.04 else 3
    worse, unclear, better = (
        [name for name, lead in leads.items() if lead["outcome"] == outcome]
        for outcome in (WORSE, UNCLEAR, BETTER)
    )

    def named(baselines: Sequence[str]) -> str:
        return in_words(f"{name} ({scores[name]['mean']:.{digits}f})" for name in baselines)

    clauses = [f"{title} on {rows} is {mean:.{digits}f} (95% interval {low:.{digits}f} to {high:.{digits}f})"]
    if len(worse) == 1:
        clauses.append(f"the baseline {named(worse)} beats {subject}")
    elif worse:
        clauses.append(f"the baselines {named(worse)} beat {subject}")
    if guess in unclear:
        clauses.append(f"{subject} is not clearly better than guessing")
    if better:
        every = "every baseline: " if len(better) == len(leads) else ""
        clauses.append(f"{subject} beats {every}{named(better)}")
    if unclear:
        clauses.append(f"there is no clear difference from {named(unclear)}")
    return "; ".join(clauses) + "."

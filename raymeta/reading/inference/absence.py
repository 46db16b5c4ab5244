"""Whether the patients who lack one of several tables are those with a certain outcome."""

from collections.abc import Collection

import numpy as np
from scipy.special import chdtrc

from raymeta.data.decisions import Decision
from raymeta.errors import UserError
from raymeta.reading.inference.association import ranks_of
from raymeta.reading.inference.outcome import Outcome
from raymeta.reading.table import Part
from raymeta.wording import counted

UNLIKELY = 0.05  # the p-value from which a link is reported
# A link stops the study if it is this certain and this strong: at a correlation of 0.2, the lack alone
# gives an area under the curve of about 0.6.
CERTAIN, STRONG = 0.01, 0.2


def check_absences(parts: list[Part], outcome: Outcome, allowed: Collection[str]) -> list[Decision]:
    """`parts` have the rows of the `outcome`. A lack whose flag is `allowed` stops nothing."""
    decisions = []
    for part in parts:
        lacking = ~part.present
        if lacking.all():
            raise UserError(f"No sample with an outcome is in the table {part.name!r}. Leave it out.")
        if not lacking.any():
            continue
        correlation, p_value = _link(lacking, outcome)
        link = f"Who lacks it depends on the outcome ({_shares(lacking, outcome)}; p = {p_value:.1g})"
        summary = f"{counted(int(lacking.sum()), 'sample')} of {len(lacking):,} are not in {part.name!r}."
        if p_value < CERTAIN and correlation >= STRONG and part.flag not in allowed:
            raise UserError(
                f"{summary} {link}, so a model could score by seeing who was measured. Use only those who "
                f"were, with `--where {part.flag + '=yes'!r}`, or leave the table out. If new patients will "
                f"lack it for the same reason, add `--allow {part.flag!r}`."
            )
        evidence = "They are kept, with its columns missing."
        if p_value < UNLIKELY:
            evidence += f" {link}, which can raise the score. Compare with --where {part.flag}=yes."
        details = {"table": part.name, "samples": int(lacking.sum()), "p_value": p_value}
        decisions.append(
            Decision(topic="missing", choice="lack", summary=summary, evidence=evidence, details=details)
        )
    return decisions


def _link(lacking: np.ndarray, outcome: Outcome) -> tuple[float, float]:
    """The multiple correlation with the outcome, and the p-value of its score test."""
    if outcome.task == "classification":
        sizes = np.bincount(outcome.y)
        by_class = np.bincount(outcome.y, lacking) / np.maximum(sizes, 1)
        explained, freedom = by_class[outcome.y].var() / lacking.var(), len(sizes) - 1
    else:
        explained, freedom = np.corrcoef(lacking, _scores(outcome))[0, 1] ** 2, 1
    return float(np.sqrt(explained)), float(chdtrc(freedom, (len(lacking) - 1) * explained))


def _scores(outcome: Outcome) -> np.ndarray:
    """Ranks of a number, or the log-rank test's scores."""
    if outcome.task == "regression":
        return ranks_of(outcome.y)
    _, moment, leaving = np.unique(outcome.y["time"], return_inverse=True, return_counts=True)
    at_risk = leaving[::-1].cumsum()[::-1]
    hazard = np.cumsum(np.bincount(moment, outcome.y["event"]) / at_risk)
    return outcome.y["event"] - hazard[moment]


def _shares(lacking: np.ndarray, outcome: Outcome) -> str:
    if outcome.task == "classification":
        sides = {repr(name): outcome.y == code for code, name in enumerate(outcome.classes[:6])}
    elif outcome.task == "survival":
        sides = {"those with the event": outcome.y["event"], "the others": ~outcome.y["event"]}
    else:
        is_high = outcome.y > outcome.y.mean()
        sides = {"those above the mean": is_high, "the others": ~is_high}
    return ", ".join(f"{lacking[rows].sum():,} of {rows.sum():,} for {name}" for name, rows in sides.items())

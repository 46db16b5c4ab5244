"""Rules for dropping hopeless networks, replayed on whole training curves: python -m benchmarks.dropping

Each search is 60 random candidates in generations of 8, and keeps the best one.
"""

import math
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from benchmarks.network_tables import splits
from raymeta import NetworkClassifier
from raymeta.estimators.network_classifier import default_space
from raymeta.search.pruner import RankPruner
from raymeta.spaces import SettingsSpace

TABLES = {"brca": 6, "wdbc": 6, "prostate": 6, "arcene": 6, "diabetes": 6, "brfss": 1}  # and their splits
POOL, CANDIDATES, GENERATION, SEARCHES = 120, 60, 8, 20

Records = list[float]  # the lowest validation loss up to each epoch
# Takes a generation, the best loss so far and the earlier generations, and gives each candidate its epochs.
Rule = Callable[[list[Records], float, RankPruner], list[int]]


def by_earlier_rank(generation: list[Records], best: float, pruner: RankPruner) -> list[int]:
    """raymeta's rule."""
    bars = pruner.thresholds(best)
    return [
        next((n for n in bars if n < len(each) and each[n - 1] > bars[n]), len(each)) for each in generation
    ]


def by_trend(generation: list[Records], best: float, pruner: RankPruner) -> list[int]:
    """Dropped when twice the gain of the last half of its epochs would not make it the best."""
    return [
        next((n for n in range(4, len(each)) if 3 * each[n - 1] - 2 * each[n // 2 - 1] > best), len(each))
        for each in generation
    ]


def by_own_rank(*rungs: int) -> Rule:
    """At each of these epochs, the worse half of what is left of the generation is dropped."""

    def rule(generation: list[Records], best: float, pruner: RankPruner) -> list[int]:
        epochs, left = [len(each) for each in generation], list(range(len(generation)))
        for rung in rungs:
            left.sort(key=lambda n, rung=rung: generation[n][:rung][-1])
            left, dropped = left[: (len(left) + 1) // 2], left[(len(left) + 1) // 2 :]
            for n in dropped:
                epochs[n] = min(rung, epochs[n])
        return epochs

    return rule


RULES = {
    "rank among earlier generations": by_earlier_rank,
    "rank within the generation, at 8 and 16": by_own_rank(8, 16),
    "rank within the generation, at 4 and 8": by_own_rank(4, 8),
    "trend": by_trend,
}


def curves(table: str, seed: int) -> list[Records]:
    outer, folds = splits(table, seed)
    space = SettingsSpace(default_space(*outer.X_train.shape), seed=seed)
    points = np.random.default_rng(seed).uniform(*space.bounds.T, (POOL, len(space.bounds)))
    networks = [
        NetworkClassifier(standardize=False, random_state=seed, **each) for each in space.decode(points)
    ]
    return [np.minimum.accumulate(each.train_folds(folds).curves[1]).tolist() for each in networks]


def replays(table: str, seed: int) -> Iterator[dict]:
    pool, rng = curves(table, seed), np.random.default_rng(seed)
    for _ in range(SEARCHES):
        drawn = [pool[n] for n in rng.choice(POOL, CANDIDATES, replace=False)]
        for name, rule in RULES.items():
            best, spent, pruner = math.inf, 0, RankPruner(NetworkClassifier().epochs)
            for start in range(0, CANDIDATES, GENERATION):
                generation = drawn[start : start + GENERATION]
                for records, epochs in zip(generation, rule(generation, best, pruner), strict=True):
                    best, spent = min(best, records[epochs - 1]), spent + epochs
                    pruner.add(records[:epochs])
            true_best = min(each[-1] for each in drawn)
            yield {
                "rule": name,
                "table": table,
                "epochs saved, %": 100 * (1 - spent / sum(map(len, drawn))),
                "winner lost, %": 100 * (best > true_best),
                "loss higher by, %": 100 * (best / true_best - 1),
            }


if __name__ == "__main__":
    cases = [(table, 200 + n) for table, count in TABLES.items() for n in range(count)]
    by_table = pd.DataFrame(row for case in cases for row in replays(*case)).groupby(["rule", "table"]).mean()
    print(by_table.groupby("rule").mean().round(2).to_string())

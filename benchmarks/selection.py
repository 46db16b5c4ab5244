"""Scoring masks, and a whole selection, beside scikit-learn, mafese and sklearn-genetic-opt.

python -m benchmarks.selection TABLE PEER [SEEDS] tests the held-out scores of whole selections on many folds.
"""

import sys
import tempfile
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import PredefinedSplit, cross_val_score
from sklearn.naive_bayes import GaussianNB
from threadpoolctl import threadpool_limits

from benchmarks.harness import Row, run_peer, timed
from benchmarks.panel_tables import held_out, splits
from benchmarks.small_table import SMALL
from benchmarks.tables import Split
from raymeta import PanelSelector
from raymeta.analysis.resampled import corrected_t_test
from raymeta.data.splits import assign_folds
from raymeta.selection.fitness import fitness_maker
from raymeta.selection.training_set import TrainingSet

POPULATION, GENERATIONS = 100, 30
PEERS = {"mafese": ("mafese", "mafese_select"), "sklearn-genetic-opt": ("sklearn-genetic", "genetic_select")}


def _peer(environment: str, script: str, **arrays: np.ndarray) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        np.savez(path := Path(folder) / "arrays.npz", **arrays)
        return run_peer(environment, script, path=path)


def _population(name: str, size: int) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """A whole table standardised, its labels, five folds and a population of fair-coin masks."""
    split = next(splits(name, 0))
    y = np.concatenate([split.y, split.y_held])
    X = TrainingSet.of(np.vstack([split.X, split.X_held]), y).columns.standardized()
    return X, y, assign_folds(y, None, 5, 0), np.random.default_rng(0).random((size, X.shape[1])) < 0.5


def _ours(
    fitness: str, X: np.ndarray, y: np.ndarray, folds: np.ndarray, masks: np.ndarray
) -> tuple[float, Any]:
    """Milliseconds a mask over a search's worth of generations, setting up included, and the scores."""

    def generations() -> np.ndarray:
        score = fitness_maker(fitness, {"folds": folds})(TrainingSet.of(X, y), 0)
        return [1 - score(masks) for _ in range(GENERATIONS)][-1]

    fitness_maker(fitness)(TrainingSet.of(X[:, :2], y), 0)(np.ones((1, 2), dtype=bool))  # loads compiled code
    seconds, scores = timed(generations)
    return 1000 * seconds / GENERATIONS / len(masks), scores


def naive_bayes(name: str, population: int = POPULATION) -> Row:
    X, y, folds, masks = _population(name, population)
    ours, scores = _ours("naive-bayes", X, y, folds, masks)
    model = GaussianNB(priors=np.full(y.max() + 1, 1 / (y.max() + 1)))
    settings = {"cv": PredefinedSplit(folds), "scoring": "balanced_accuracy"}
    seconds, theirs = timed(
        lambda: [cross_val_score(model, X[:, mask], y, **settings).mean() for mask in masks]
    )
    quality = f"mean score {scores.mean():.3f} (folds pooled); peer {np.mean(theirs):.3f} (folds averaged)"
    work = f"Scoring a mask, naive Bayes, 5 folds, {name}"
    return Row(work, ours, "ms", "cross_val_score", 1000 * seconds / len(masks), 300, quality)


def neighbours(name: str) -> Row:
    X, y, folds, masks = _population(name, POPULATION)
    ours, scores = _ours("knn", X, y, np.where(folds == 0, 0, -1), masks)
    peer = _peer("mafese", "mafese_masks", X=X, y=y, test=folds == 0, masks=masks)
    theirs = [balanced_accuracy_score(y[folds == 0], predicted) for predicted in peer["predictions"]]
    quality = f"the same score for {np.isclose(scores, theirs).sum()} of {len(masks)} masks"
    work = f"Scoring a mask, nearest neighbours, one split, {name}"
    return Row(work, ours, "ms", "mafese", 1000 * peer["seconds"] / len(masks), 20, quality)


def _score(parts: list[Split], panels: list[Any]) -> float:
    predicted = np.concatenate([held_out(split, panel) for split, panel in zip(parts, panels, strict=True)])
    return balanced_accuracy_score(np.concatenate([split.y_held for split in parts]), predicted)


def whole_selection(name: str, peer: str, folds: int) -> Row:
    """The default selection; while it scores below the peer, again with twice the cap. Every try is timed."""
    parts = list(islice(splits(name, 0), folds))
    runs = [_peer(*PEERS[peer], X=split.X, y=split.y, seed=np.array(0)) for split in parts]
    goal, limit = (
        _score(parts, [run["panel"] for run in runs]),
        int(np.mean([len(run["panel"]) for run in runs])),
    )
    seconds, cap = 0.0, min(20, limit)
    while True:
        selector = PanelSelector(cap, random_state=0)
        spent, panels = timed(
            lambda s=selector: [s.fit(part.X, part.y, part.groups).panel_ for part in parts]
        )
        seconds, score = seconds + spent, _score(parts, panels)
        if score >= goal or cap >= min(limit, 160):
            break
        cap = min(2 * cap, limit)
    quality = (
        f"held out {score:.3f} with {np.mean([*map(len, panels)]):.0f} features; peer {goal:.3f} with {limit}"
    )
    work = f"A whole selection, {name}" + ("" if score >= goal else " (the peer's score was not reached)")
    return Row(work, seconds / folds, "s", peer, np.mean([run["seconds"] for run in runs]), 50, quality)


def measure(quick: bool) -> Iterator[Row]:
    if quick:
        yield naive_bayes(SMALL, population=4)
        milliseconds, _ = _ours("knn", *_population(SMALL, 4))
        yield Row(f"Scoring a mask, nearest neighbours, 5 folds, {SMALL}", milliseconds, "ms")
        return
    names = ["WDBC", "BRCA", "Prostate"]
    with threadpool_limits(1):
        rows = [score(name) for score in (naive_bayes, neighbours) for name in names]
        rows += [whole_selection(name, peer, 5) for name in names for peer in PEERS]
    yield from rows


def main(name: str, peer: str, seeds: str = "6") -> None:
    """Both sides on five folds for each seed. On each fold ours may take no more features than the peer."""
    rows = []
    for seed in range(int(seeds)):
        for split in splits(name, seed):
            theirs = _peer(*PEERS[peer], X=split.X, y=split.y, seed=np.array(seed))["panel"]
            selector = PanelSelector(min(20, len(theirs)), random_state=seed)
            ours = selector.fit(split.X, split.y, split.groups).panel_
            rows.append([_score([split], [ours]), len(ours), _score([split], [theirs]), len(theirs)])
    results = np.array(rows)
    print("raymeta {:.4f} with {:.1f} features; peer {:.4f} with {:.1f}".format(*results.mean(axis=0)))
    differences = results[:, 0] - results[:, 2]
    print(f"ahead on {sum(differences > 0)} folds and behind on {sum(differences < 0)}, of {len(rows)}")
    print(corrected_t_test(differences, 0.2))


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])

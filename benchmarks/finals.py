"""What MetaSearchCV's finals gain on held-out rows: python -m benchmarks.finals"""

import time

import numpy as np
from scipy.stats import sem

from benchmarks.network_tables import splits
from benchmarks.tuning import NETWORK, held_out_loss
from raymeta import MetaSearchCV
from raymeta.engine.runner import run_plan
from raymeta.estimators.network_classifier import default_space
from raymeta.estimators.search_cv import best_trials

TABLES = ("brca", "wdbc", "prostate", "arcene", "diabetes")
SEEDS = 60


def outcome(table: str, seed: int, **options) -> tuple[float, float]:
    """The winner's held-out loss, and the search's processor time."""
    outer, folds = splits(table, seed)
    search = MetaSearchCV(NETWORK, default_space(*outer.X_train.shape), random_state=seed, **options)
    start = time.process_time()
    (best,) = best_trials(run_plan(search.plan_trials(folds)), 1)
    seconds = time.process_time() - start
    return held_out_loss(best.refit_settings, outer), seconds


if __name__ == "__main__":
    outcome(TABLES[0], 0)  # imports
    print("| Table | Held-out loss, without | Change, % | Time, % |\n|---|---|---|---|")
    for table in TABLES:
        without = np.array([outcome(table, seed, finalists=0) for seed in range(SEEDS)])
        changes = 100 * ([outcome(table, seed) for seed in range(SEEDS)] - without) / without.mean(axis=0)
        loss, seconds = changes.T
        change = f"{loss.mean():+.1f} ± {sem(loss):.1f}"
        print(f"| {table} | {without[:, 0].mean():.3f} | {change} | {seconds.mean():+.0f} |")

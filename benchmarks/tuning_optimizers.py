"""Which optimizer should tune a network by default: python -m benchmarks.tuning_optimizers [--help]"""

import argparse
import time
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from benchmarks.network_tables import TABLES, splits
from raymeta import MetaSearchCV, NetworkClassifier
from raymeta.engine.runner import run_plan
from raymeta.estimators.network_classifier import default_space
from raymeta.estimators.search_cv import best_trials
from raymeta.networks.folds import Fold

OPTIMIZERS = "random,tpe,cma-es,ahala,lgwo,gmvo,hgdbo,gwo,pso,de,l-shade"
SMALL_TABLES = ("brca", "wdbc", "prostate", "arcene", "diabetes")
ENSEMBLE = 5


def held_out_loss(members: Sequence[dict], outer: Fold) -> float:
    """The log loss of an ensemble with these settings, on rows that the search never saw."""
    fitted = [
        NetworkClassifier(standardize=False, **each).fit(outer.X_train, outer.y_train) for each in members
    ]
    return log_loss(outer.y_valid, np.mean([each.predict_proba(outer.X_valid) for each in fitted], axis=0))


def runs(table: str, seed: int, names: Sequence[str], evaluations: int) -> Iterator[dict]:
    outer, folds = splits(table, seed)
    network, space = NetworkClassifier(standardize=False), default_space(*outer.X_train.shape)
    for name in names:
        search = MetaSearchCV(
            network, space, optimizer=name, evaluations=evaluations, ensemble=ENSEMBLE, random_state=seed
        )
        start = time.process_time()
        best = best_trials(run_plan(search.plan_trials(folds)), ENSEMBLE)
        seconds = time.process_time() - start
        held_out = held_out_loss([trial.refit_settings for trial in best], outer)
        yield {
            "table": table,
            "seed": seed,
            "optimizer": name,
            "inner": best[0].loss,
            "held_out": held_out,
            "seconds": seconds,
        }


def summary(results: pd.DataFrame) -> pd.DataFrame:
    """Each loss as a percentage above the mean of all optimizers on its split, with the standard error."""
    by_split = results.groupby(["table", "seed"])
    measures = ["inner", "held_out", "seconds"]
    excess = 100 * (results[measures] / by_split[measures].transform("mean") - 1)
    table = excess.groupby(results["optimizer"]).agg(["mean", "sem"])
    table["rank", "mean"] = by_split["inner"].rank().groupby(results["optimizer"]).mean()
    return table.sort_values(("inner", "mean")).round(1)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--optimizers", default=OPTIMIZERS)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=SMALL_TABLES)
    parser.add_argument("--seeds", type=int, default=8)
    parser.add_argument("--evaluations", type=int, default=60)
    options = parser.parse_args()
    cases = [(table, seed) for table in options.tables for seed in range(100, 100 + options.seeds)]
    names = options.optimizers.split(",")
    print(summary(pd.DataFrame(run for case in cases for run in runs(*case, names, options.evaluations))))

"""30 seeds of raymeta's optimizers and Tune's OptunaSearch on a Tune trainable, with the usual statistics.

python jobs/tune_compare.py [--runs 30] [--evaluations 30]

OptunaSearch needs Optuna, which raymeta's `tpe` extra installs.
"""

from typing import Annotated, Any

import optuna
from ray import tune
from ray.tune.search.optuna import OptunaSearch
from sklearn.datasets import load_breast_cancer
from sklearn.decomposition import PCA
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from typer import Option

import raymeta
from raymeta.cli import run_script
from raymeta.cli.compare import print_outcome
from raymeta.cli.options import Address, Out, Seed, Workers

X, y = load_breast_cancer(return_X_y=True)
SPACE = {
    "C": tune.loguniform(1e-2, 1e3),
    "gamma": tune.loguniform(1e-4, 1),
    "kernel": tune.choice(["rbf", "sigmoid"]),
    "components": tune.randint(1, 31),
}


def trainable(config: dict[str, Any]) -> None:
    """An ordinary Tune trainable, which knows nothing of raymeta."""
    classifier = SVC(C=config["C"], gamma=config["gamma"], kernel=config["kernel"])
    model = make_pipeline(StandardScaler(), PCA(config["components"]), classifier)
    tune.report({"balanced_accuracy": cross_val_score(model, X, y, cv=3, scoring="balanced_accuracy").mean()})


def command(
    optimizers: Annotated[str, Option(metavar="NAMES", help="Beside OptunaSearch and random.")] = "auto,pso",
    runs: Annotated[int, Option(help="Seeds.")] = 30,
    evaluations: Annotated[int, Option(help="Trials in a run.")] = 30,
    out: Out = None,
    seed: Seed = 0,
    workers: Workers = None,
    address: Address = None,
) -> None:
    """Compare searchers at tuning an SVM on WDBC. The values are the searches' own, not held-out scores."""
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    results = raymeta.compare(
        [optimizers, raymeta.tune.as_optimizer(OptunaSearch)],
        raymeta.tune.as_problem(trainable, SPACE, metric="balanced_accuracy", mode="max", name="svm-wdbc"),
        runs=runs,
        evaluations=evaluations,
        out=out,
        seed=seed,
        workers=workers,
        address=address,
        progress=True,
    )
    print_outcome(results)


if __name__ == "__main__":
    run_script(command)

"""python jobs/pso_ann.py GSE58606_data.csv.gz --target target --drop target_actual"""

from itertools import product
from typing import Annotated

from typer import Option

from raymeta import ConvolutionalClassifier, Method, NetworkClassifier, Paper
from raymeta.cli.paper import Folds, run_paper

PARTICLES = 100
BALANCES = {"over-sampling": "over", "under-sampling": "under", "class costs": "weights"}
REGULARISERS = {", dropout and decay": {"dropout": 0.25, "rate_decay": 0.05}, "": {}}


def job(
    paper: Paper,
    iterations: Annotated[int, Option(min=1, help=f"Of {PARTICLES} particles.")] = 50,
    epochs: Annotated[int, Option(min=1, help="Of each network.")] = 30,
    folds: Folds = 5,
) -> None:
    """PSO-ANN: binary PSO on the scatter ratio, then a neural network."""
    selector = {
        "optimizer": f"bpso:population={PARTICLES}",
        "evaluations": PARTICLES * iterations,
        "filter": None,
        "fitness": "scatter-ratio",
        "size_penalty": 0.2,
    }
    training = {"learning_rate": 0.01, "momentum": 0.9, "batch_size": 32, "epochs": epochs}
    networks = {
        "Dense": NetworkClassifier((50, 20), solver="sgd", weight_decay=0, patience=None, **training),
        "Conv.": ConvolutionalClassifier(6, **training),
    }
    networks["Conv."].check_settings()
    methods = {
        f"{network} ({balance}{regulariser})": Method(
            max_features=None,
            selector=selector,
            model=networks[network],
            balance=BALANCES[balance],
            classifier=REGULARISERS[regulariser],
        )
        for network, balance, regulariser in product(networks, BALANCES, REGULARISERS)
    }
    paper.fit("networks", methods, folds=folds)


if __name__ == "__main__":
    run_paper(
        job,
        parts={"networks": "The dense and the convolutional network on PSO's panel"},
        quick={"iterations": 3, "epochs": 2, "folds": 2},
    )

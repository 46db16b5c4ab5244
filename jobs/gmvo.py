"""python jobs/gmvo.py wdbc_data.csv --target diagnosis"""

from typing import Annotated

from typer import Option

from raymeta import DataTask, NetworkClassifier, PanelSelector, Paper
from raymeta.cli.paper import Runs, TestShare, run_paper

AS_IN_PAPER = "learning_rate=0.001:batch_size=10:epochs=6"
OPTIMIZERS = {
    "GMVO": "gmvo:population=50",
    "MVO": "mvo:population=50",
    "SGDM": f"sgd:{AS_IN_PAPER}",
    "Adam": f"adam:{AS_IN_PAPER}",
    "CSA-ADAM": "csa-adam:population=50",
    "BAS-ADAM": "bas-adam",
    "Adam, 100 epochs": "adam:epochs=100",  # six epochs leave a network half trained
}
WBCD_FEATURES, WDBC_FEATURES = 9, 17


def job(
    paper: Paper,
    evaluations: Annotated[
        int, Option(min=1, help="Weight vectors in a run: 1,000 iterations of 50.")
    ] = 50_000,
    runs: Runs = 20,
    test_share: TestShare = 0.3,
    share: Annotated[
        list[int], Option(min=1, max=100, help="Percent of the training rows to use. Repeat for more.")
    ] = [25, 50, 75, 100],  # noqa: B006
) -> None:
    """GMVO: a multi-verse optimizer finds all the weights of a deep network."""
    features = len(paper.dataset.fixed_panel or paper.dataset.names)
    hidden = (5, 3, 2) if features <= WBCD_FEATURES else (8, 4, 2)
    network = NetworkClassifier(hidden, epochs=0, patience=None, weight_decay=0, evaluations=evaluations)
    # The paper chose its 17 features on all rows. Here each run chooses on its training rows.
    narrowing = PanelSelector(WDBC_FEATURES, filter="f-test", evaluations=0)
    shares = sorted(set(share))
    tasks = [
        DataTask(
            network,
            name=f"{percent}% of the training rows",
            filter=narrowing if paper.dataset.fixed_panel is None else None,
            training_share=percent / 100,
            metric="accuracy",
        )
        for percent in shares
    ]
    axis = ("Percent of the training rows", shares) if len(shares) > 1 else None
    paper.compare("weights", OPTIMIZERS, tasks, axis=axis, runs=runs, test_share=test_share)


if __name__ == "__main__":
    run_paper(
        job,
        parts={"weights": "GMVO against other ways to find the weights"},
        quick={"evaluations": 300, "runs": 2},
    )

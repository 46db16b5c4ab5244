"""python jobs/hgdbo.py arcene.mat"""

from typing import Annotated

from typer import Option

from raymeta import DataTask, PanelSelector, Paper
from raymeta.cli.paper import Runs, TestShare, run_paper

OPTIMIZERS = {"HGDBO": "hgdbo", "DBO": "hgdbo-dbo", "GA": "ga"}


def job(
    paper: Paper,
    evaluations: Annotated[int, Option(min=1, help="Masks in a search: 100 iterations of 30.")] = 3_000,
    runs: Runs = 10,
    test_share: TestShare = 0.2,
) -> None:
    """HGDBO: a dung beetle optimizer and a genetic algorithm take turns to select genes."""
    selector = PanelSelector(
        None, filter=None, fitness="naive-bayes", size_penalty=0.01, evaluations=evaluations
    )
    # ADASYN follows the selection, whose inner folds would otherwise test on blends of their training rows.
    tasks = [
        DataTask(selector, name=classifier, classifier=classifier, balance="adasyn", metric="accuracy")
        for classifier in ("naive-bayes", "random-forest")
    ]
    paper.compare("selection", OPTIMIZERS, tasks, random_mask=True, runs=runs, test_share=test_share)


if __name__ == "__main__":
    run_paper(
        job,
        parts={"selection": "Selection by HGDBO, DBO and GA, beside a random mask"},
        quick={"evaluations": 90, "runs": 2},
    )

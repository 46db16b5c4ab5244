"""python jobs/ahala.py miRNA-Combine-Dataset.xlsx --target label"""

from typing import Annotated

from sklearn.model_selection import GroupShuffleSplit
from typer import Option

from raymeta import DataTask, Integer, MetaSearchCV, Method, NetworkClassifier, PanelSelector, Paper, Real
from raymeta.cli.paper import Folds, FunctionEvaluations, FunctionRuns, Runs, TestShare, run_paper
from raymeta.problems import expand

# Hidden layers of h, h/2, h/4 and h/8 units.
NETWORK = {"depth": 4, "taper": 0.5, "dropout": (0.3, 0.3, 0.0, 0.3), "weight_decay": 0.0, "patience": 10}
SPACE = {"width": Integer(64, 512), "learning_rate": Real(1e-4, 1e-2), "batch_size": Integer(16, 128)}
TUNERS = ["ahala", "ala", "hill-climbing", "de", "ga", "gwo", "woa", "ssa"]
ON_FUNCTIONS = ["ahala", "ala", "rw-gwo", "rime", "qle-sca", "gbo", "enhanced-two"]


def job(
    paper: Paper,
    evaluations: Annotated[int, Option(min=1, help="Networks in a search: 100 iterations.")] = 3_100,
    epochs: Annotated[int, Option(min=1, help="The most that a candidate trains.")] = 50,
    min_variance: Annotated[float, Option(min=0, help="Features that vary less are left out.")] = 0.1,
    folds: Folds = 5,
    runs: Runs = 10,
    test_share: TestShare = 0.2,
    suite: Annotated[
        str, Option(help="The paper's, or cec2021 as its organisers define it.")
    ] = "opfunu:cec2021",
    function_runs: FunctionRuns = 30,
    function_evaluations: FunctionEvaluations = 77_500,
) -> None:
    """AHALA: tuning a network on differentially expressed miRNAs."""
    expand(suite, dim=20)  # a wrong name must not wait for hours of tuning
    network = NETWORK | {"epochs": epochs}
    limma = {"filter": "limma", "filter_params": {"min_variance": min_variance}, "evaluations": 0}
    unweighted = {"max_features": None, "balance": "none"}
    cfs = unweighted | {"selector": {"filter": "cfs", "evaluations": 0}, "space": {}}
    tuned = {"optimizer": "ahala", "evaluations": evaluations, "space": SPACE, "ensemble": 1}
    methods = {
        "AHALA network": Method(**unweighted, **tuned, selector=limma, classifier=network),
        "CFS, SVM": Method(**cfs, model="svm"),
        "CFS, random forest": Method(**cfs, model="random-forest"),
    }
    paper.fit("classifiers", methods, folds=folds)

    # As in the paper, fitness is the accuracy on one validation set. Here it is cut from the training rows.
    validation = GroupShuffleSplit(1, test_size=0.25, random_state=0)
    search = MetaSearchCV(NetworkClassifier(**network), SPACE, cv=validation, scoring="accuracy")
    task = DataTask(search, filter=PanelSelector(None, **limma), metric="accuracy")
    paper.compare("tuners", TUNERS, [task], runs=runs, evaluations=evaluations, test_share=test_share)

    paper.benchmark(
        "cec2021",
        ON_FUNCTIONS,
        suite,
        dim=20,
        runs=function_runs,
        evaluations=function_evaluations,
        diagnostics=False,
    )


if __name__ == "__main__":
    run_paper(
        job,
        parts={
            "classifiers": "The tuned network against correlation-based selection",
            "tuners": "AHALA against other tuners of that network",
            "cec2021": "The CEC2021 functions",
        },
        quick={
            "evaluations": 4,
            "epochs": 5,
            "folds": 2,
            "runs": 2,
            "function_runs": 2,
            "function_evaluations": 90,
        },
    )

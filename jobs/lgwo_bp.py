"""python jobs/lgwo_bp.py diabetes_data_upload.csv --target class"""

from typing import Annotated

from sklearn.kernel_approximation import Nystroem
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC
from typer import Option

from raymeta import DataTask, Method, NetworkClassifier, PanelSelector, Paper
from raymeta.cli.paper import Folds, FunctionEvaluations, FunctionRuns, Runs, TestShare, run_paper

LGWO, GWO = "lgwo:population=5", "gwo:population=5"
HIDDEN_SIZES = (2, 4, 6, 10, 16)
ON_FUNCTIONS = ["lgwo", "gwo", "tsa", "roa", "dbo", "run", "gjo", "lca", "psa", "bka"]
OMICS_FEATURES, OMICS_TOP = 100, 30
MOST_KERNEL_ROWS = 10_000  # beyond, an exact SVM takes hours, and its kernel is approximated


def job(
    paper: Paper,
    evaluations: Annotated[
        int, Option(min=1, help="Weight vectors in a search: 30 iterations of LGWO.")
    ] = 1_250,
    inner_epochs: Annotated[int, Option(min=0, help="Training inside each evaluation.")] = 10,
    epochs: Annotated[int, Option(min=1, help="The most back-propagation after the search.")] = 1_000,
    top: Annotated[
        int | None,
        Option(min=1, help="Keep so many features by Pearson correlation. Default: 30 of over 100."),
    ] = None,
    folds: Folds = 5,
    runs: Runs = 10,
    test_share: TestShare = 0.3,
    function_runs: FunctionRuns = 30,
    function_evaluations: FunctionEvaluations = 15_000,
) -> None:
    """LGWO-BP: a grey wolf optimizer with Levy flights starts back-propagation."""
    rows, features = paper.dataset.values.shape
    top = top or (OMICS_TOP if features > OMICS_FEATURES else None)
    pearson = {"filter": "pearson", "evaluations": 0}
    common = {"max_features": top or "all", "selector": pearson, "balance": "none", "space": {}}
    training = {"learning_rate": 0.01, "weight_decay": 0, "batch_size": max(64, rows // 32), "epochs": epochs}
    network = training | {"activation": "sigmoid", "fitness": "error", "evaluations": evaluations}

    def bp(start: str | None, inner_epochs: int) -> Method:
        settings = network | {"hidden": (6,), "inner_epochs": inner_epochs}
        return Method(**common, weight_optimizer=start, classifier=settings)

    approximate = make_pipeline(Nystroem(n_components=200, random_state=0), LinearSVC(dual=False))
    methods = {
        "LGWO-BP": bp(LGWO, inner_epochs),
        **({"LGWO-BP, no training inside": bp(LGWO, 0)} if inner_epochs else {}),
        "GWO-BP": bp(GWO, inner_epochs),
        "BP": bp(None, 0),
        "Random forest": Method(**common, model="random-forest"),
        "MLP": Method(**common, classifier=training | {"hidden": (100,)}),
        "SVM": Method(**common, model="svm" if rows <= MOST_KERNEL_ROWS else approximate),
    }
    paper.fit("classifiers", methods, folds=folds)

    tasks = [
        DataTask(
            NetworkClassifier((size,), inner_epochs=inner_epochs, **network),
            name=f"{size} hidden units",
            filter=PanelSelector(top, **pearson) if top else None,
            metric="auc",
        )
        for size in HIDDEN_SIZES
    ]
    optimizers = {
        "LGWO-BP": LGWO,
        "GWO-BP": GWO,
        "BP": f"adam:epochs={epochs}",
        "SGDM": f"sgd:epochs={epochs}",
    }
    paper.compare(
        "hidden", optimizers, tasks, axis=("Hidden units", HIDDEN_SIZES), runs=runs, test_share=test_share
    )

    design = {"dim": 30, "runs": function_runs, "evaluations": function_evaluations, "diagnostics": False}
    paper.benchmark("functions", ON_FUNCTIONS, "classic", **design)
    paper.benchmark("shifted", ON_FUNCTIONS, "classic-shifted", **design)


if __name__ == "__main__":
    run_paper(
        job,
        parts={
            "classifiers": "LGWO-BP against other classifiers",
            "hidden": "The size of the hidden layer",
            "functions": "The 18 test functions",
            "shifted": "The same functions, moved away from the origin",
        },
        quick={
            "evaluations": 15,
            "inner_epochs": 1,
            "epochs": 10,
            "folds": 2,
            "runs": 2,
            "function_runs": 2,
            "function_evaluations": 90,
        },
    )

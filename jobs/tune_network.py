"""MetaSearch in a real `tune.Tuner`: a network's settings, its weights, or a panel with its settings.

python jobs/tune_network.py [DATA --target label] --search settings|weights|panel

The same command resumes an interrupted experiment.
"""

from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from ray import tune
from ray.tune.schedulers import ASHAScheduler
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import balanced_accuracy_score
from typer import Argument, Option

import raymeta.tune as meta
from raymeta import NetworkClassifier, UserError
from raymeta.cli import run_script
from raymeta.cli.options import Address, Out, Seed
from raymeta.data import load_dataset
from raymeta.data.options import DataOptions
from raymeta.data.splits import assign_folds
from raymeta.engine.cluster import outside_working_copy
from raymeta.preprocessing.scales import standard_scale
from raymeta.seeds import derive_seed

HIDDEN = (4,)  # of the network whose weights are searched
PANEL_SIZE = 5


class Search(StrEnum):
    settings = "settings"
    weights = "weights"
    panel = "panel"


def command(
    data: Annotated[Path | None, Argument(help="A table; by default scikit-learn's WDBC.")] = None,
    target: Annotated[str | None, Option(metavar="COLUMN", help="Its column of classes.")] = None,
    search: Search = Search.settings,
    optimizer: Annotated[str, Option(metavar="NAME", help="See `raymeta list`.")] = "auto",
    evaluations: Annotated[int, Option(min=1, help="Trials.")] = 50,
    out: Out = None,
    seed: Seed = 0,
    address: Address = None,
) -> None:
    """Search a network with Ray Tune on four fifths of the rows, and score the best trial on the rest."""
    dataset = load_dataset(
        data or load_breast_cancer(as_frame=True).frame, DataOptions(target=target if data else "target")
    )
    held = assign_folds(dataset.labels, dataset.groups, 5, seed) == 0
    values, y, groups = dataset.values[~held], dataset.labels[~held], dataset.groups[~held]
    categorical = list(dataset.categories)
    searcher = meta.MetaSearch(optimizer, evaluations=evaluations, seed=seed)
    # The name holds all that decides the result, so that only the same experiment is ever resumed.
    name = f"{search}-{derive_seed(seed, dataset.hash, optimizer, evaluations):08x}"
    folder = outside_working_copy((out or Path("raymeta-tune")).expanduser()).resolve() / name

    if search == Search.weights:
        prepare = standard_scale(values, categorical).apply
        X = prepare(values)
        space, trainable, bound = meta.weights_space(X, y, hidden=HIDDEN), meta.weights_trainable, {"X": X}
    else:
        space, trainable = meta.network_space(*values.shape), meta.network_trainable
        space |= {"panel": meta.panel(values.shape[1], PANEL_SIZE)} if search == Search.panel else {}
        bound = {"X": values, "groups": groups, "categorical": categorical, "seed": seed}
    with meta.connected_ray(address=address):
        best = _best_config(
            tune.with_parameters(trainable, y=y, **bound), space, searcher, folder, evaluations
        )

    columns = best.pop("panel", list(range(values.shape[1])))
    if search == Search.weights:
        model = meta.weights_classifier(best, X=X, y=y)
    else:
        coded = np.flatnonzero(np.isin(columns, categorical)).tolist()
        prepare = standard_scale(values[:, columns], coded).apply
        model = NetworkClassifier(**best, random_state=seed).fit(prepare(values[:, columns]), y, groups)
        print(f"Best settings: {best}")
    if search == Search.panel:
        print(f"Panel: {', '.join(dataset.names[column] for column in columns)}")
    predicted = model.predict(prepare(dataset.values[held][:, columns]))
    score = balanced_accuracy_score(dataset.labels[held], predicted)
    print(f"Balanced accuracy on {held.sum()} held-out rows: {score:.3f}\nTune's results: {folder}")


def _best_config(
    trainable: Any, space: dict[str, Any], searcher: meta.MetaSearch, folder: Path, evaluations: int
) -> dict[str, Any]:
    if tune.Tuner.can_restore(str(folder)):
        tuner = tune.Tuner.restore(str(folder), trainable, param_space=space)
    else:
        tuner = tune.Tuner(
            trainable,
            param_space=space,
            tune_config=tune.TuneConfig(
                search_alg=searcher,
                scheduler=ASHAScheduler(grace_period=5),
                metric="loss",
                mode="min",
                num_samples=-1,
                reuse_actors=True,  # a new actor costs seconds, which is more than a trial here
            ),
            run_config=tune.RunConfig(storage_path=str(folder.parent), name=folder.name, verbose=0),
        )
    results = tuner.fit()
    ended = sum(bool(result.error or (result.metrics or {}).get("done")) for result in results)
    if ended < evaluations:  # Tune takes Ctrl-C for itself, and returns what it has
        raise SystemExit(f"Stopped after {ended} of {evaluations} trials. The same command resumes.")
    print(f"{len(results)} trials, {results.num_errors} failed")
    if results.num_errors == len(results):
        raise UserError(f"Every trial failed. The first error: {results.errors[0]}")
    return dict(results.get_best_result().config)


if __name__ == "__main__":
    run_script(command)

"""Each feature through each interface, on a small and a large input that no default was chosen on.

`python -m benchmarks.interfaces SIZE [PART...]` runs some of it, such as `large estimators`.
"""

import math
import sys
import tempfile
import time
import warnings
from collections.abc import Callable, Iterator
from contextlib import redirect_stdout
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import optuna
import pandas as pd
from ray import tune
from ray.tune.search.optuna import OptunaSearch
from scipy.optimize import NonlinearConstraint, differential_evolution
from scipy.stats import loguniform
from sklearn.feature_selection import RFE
from sklearn.linear_model import LassoCV, LogisticRegression
from sklearn.model_selection import RandomizedSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from statsmodels.duration.hazard_regression import PHReg
from threadpoolctl import threadpool_limits

import raymeta
from benchmarks.harness import Row, run_command, timed
from raymeta.tune import MetaSearch, connected_ray


class Size(NamedTuple):
    rows: int
    columns: int
    trials: int
    settings: int
    evaluations: int
    dim: int
    runs: int
    candidates: int = 30  # of a cross-validated search
    workers: int | None = None
    outcomes: tuple[str, ...] = ("classes", "a number", "survival")
    suites: tuple[str, ...] = ("cec2022", "bbob", "designs", "select,weights")


SIZES = {"small": Size(140, 350, 40, 3, 3_000, 4, 6), "large": Size(12_000, 150, 400, 12, 100_000, 60, 30)}
TINY = Size(
    50, 24, 12, 2, 2_000, 2, 2, candidates=2, workers=1, outcomes=("a number",), suites=("select,weights",)
)
OUTCOMES = {
    "classes": {"target": "label"},
    "a number": {"target": "level"},
    "survival": {"time": "months", "event": "died"},
}


def simulate(size: Size) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Correlated features, of which six matter, and an outcome of each kind."""
    rng = np.random.default_rng(size.rows)
    X = rng.normal(size=(size.rows, size.columns))
    X += rng.normal(size=(size.rows, 8)) @ rng.normal(size=(8, size.columns)) / 4
    risk = X[:, :4].sum(axis=1) / 2 + X[:, 4] * X[:, 5] / 2
    level = risk + rng.normal(size=size.rows)
    ends, censorings = rng.exponential(np.exp(-risk)), rng.exponential(2, size.rows)
    outcomes = {
        "label": np.array(["low", "middle", "high"])[np.digitize(level, [-0.8, 0.6])],
        "level": level,
        "months": np.ceil(40 * np.minimum(ends, censorings)),
        "died": (ends < censorings).astype(int),
    }
    return pd.DataFrame(X.round(4)).add_prefix("marker_"), pd.DataFrame(outcomes)


def cpu_seconds(function: Callable[[], Any]) -> float:
    """On one thread: the median of up to five calls. A first one may compile, and counts only if long."""
    seconds: list[float] = []
    with threadpool_limits(1), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        while len(seconds) < 6 and sum(seconds) < 12:
            start = time.process_time()
            function()
            seconds.append(time.process_time() - start)
    return float(np.median(seconds[1:] or seconds))


def beside(work: str, ours: Callable[[], Any], peer: str, theirs: Callable[[], Any]) -> Row:
    return Row(work, cpu_seconds(ours), "s", peer, cpu_seconds(theirs))


def both_ways(work: str, name: str, *arguments: Any, **options: Any) -> Row:
    """Wall time of a command, beside that of its function in a process that has imported raymeta."""
    options = {key: value for key, value in options.items() if value is not None}
    flags = [part for key, value in options.items() for part in (f"--{key.replace('_', '-')}", value)]
    command, _ = run_command([name, *arguments, *flags], memory=False)
    if "out" in options:
        options["out"] = options["out"].with_stem(f"{options['out'].stem}-python")
    function = getattr(raymeta, {"report": "write_report"}.get(name, name))
    return Row(
        f"{work}, in Python", timed(lambda: function(*arguments, **options))[0], "s", "command", command
    )


def studies(size: Size) -> Iterator[Row]:
    features, outcomes = simulate(size)
    for kind in size.outcomes:
        columns = OUTCOMES[kind]
        with tempfile.TemporaryDirectory() as scratch:
            table, out = Path(scratch) / "table.csv", Path(scratch) / "study"
            features.join(outcomes[list(columns.values())]).to_csv(table, index=False)
            yield both_ways(f"`inspect`, {kind}", "inspect", table, **columns)
            yield both_ways(f"`fit`, {kind}", "fit", table, **columns, workers=size.workers, out=out)
            yield both_ways(f"`predict`, {kind}", "predict", out, table, out=out.with_name("new.csv"))
            explained = both_ways(f"`explain`, {kind}", "explain", out, data=table, workers=size.workers)
            yield explained
            alone, _ = run_command(["explain", out, "--data", table, "--workers", 1], memory=False)
            yield Row(f"`explain`, {kind}, the command", explained.theirs, "s", "one worker", alone)
            yield both_ways(f"`report`, {kind}", "report", out)


def comparisons(size: Size) -> Iterator[Row]:
    features, outcomes = simulate(size)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        features.join(outcomes["label"]).to_csv(folder / "table.csv", index=False)
        on_data = {"data": folder / "table.csv", "target": "label", "evaluations": size.trials}
        suites = {
            "cec2022": {"evaluations": size.evaluations},
            "bbob": {"evaluations": size.evaluations // 10},
            "designs": {"evaluations": size.evaluations // 10},
            "select,weights": on_data,
        }
        shared = {"optimizers": "ahala,de", "runs": size.runs, "workers": size.workers}
        for problems in size.suites:
            options = suites[problems] | shared | {"out": folder / problems[:4]}
            yield both_ways(f"`compare`, {problems}", "compare", problems=problems, **options)


def estimators(size: Size) -> Iterator[Row]:
    features, outcomes = simulate(size)
    X, labels, levels = features.to_numpy(), outcomes["label"].to_numpy(str), outcomes["level"].to_numpy()
    survival = raymeta.survival_array(outcomes["died"] == 1, outcomes["months"])

    def fits(work: str, ours: Any, theirs: Any, y: np.ndarray) -> Row:
        return beside(work, lambda: ours.fit(X, y), f"`{type(theirs).__name__}`", lambda: theirs.fit(X, y))

    selector = raymeta.PanelSelector(random_state=0)
    yield fits(
        "`PanelSelector`, classes", selector, RFE(LogisticRegression(), n_features_to_select=20), labels
    )
    yield fits("`PanelSelector`, a number", selector, LassoCV(), levels)
    yield Row("`PanelSelector`, survival", cpu_seconds(lambda: selector.fit(X, survival)))
    for ours, peer, y in (
        (raymeta.NetworkClassifier, MLPClassifier, labels == "high"),
        (raymeta.NetworkRegressor, MLPRegressor, levels),
    ):
        network = ours(random_state=0)
        rival = make_pipeline(  # ours standardises too
            StandardScaler(), peer(hidden_layer_sizes=(32,), early_stopping=True, random_state=0)
        )
        yield beside(
            f"`{ours.__name__}`", partial(network.fit, X, y), peer.__name__, partial(rival.fit, X, y)
        )
        yield beside("Its `predict`", partial(network.predict, X), "the same", partial(rival.predict, X))
    yield Row("`HazardNetwork`", cpu_seconds(lambda: raymeta.HazardNetwork(random_state=0).fit(X, survival)))
    yield beside(
        "`CoxRegression`, 20 features",
        lambda: raymeta.CoxRegression().fit(X[:, :20], survival),
        "statsmodels",
        lambda: PHReg(outcomes["months"], X[:, :20], outcomes["died"], ties="efron").fit(),
    )
    model = make_pipeline(StandardScaler(), LogisticRegression())
    options = {"param_distributions": {"logisticregression__C": loguniform(1e-4, 1)}}
    options |= {"n_iter": size.candidates, "scoring": "neg_log_loss", "random_state": 0}
    searches = raymeta.MetaSearchCV(model, **options), RandomizedSearchCV(model, **options)
    yield fits(f"`MetaSearchCV`, {size.candidates} logistic regressions", *searches, labels)
    ours, theirs = (
        timed(partial(each.set_params(n_jobs=size.workers or -1).fit, X, labels))[0] for each in searches
    )
    yield Row("The same on every core, in wall time", ours, "s", "`RandomizedSearchCV`", theirs)
    networks = 2 * size.candidates
    search = raymeta.MetaSearchCV(raymeta.NetworkClassifier(), evaluations=networks, random_state=0)
    yield Row(f"`MetaSearchCV`, {networks} networks", cpu_seconds(lambda: search.fit(X, labels)))


def ripples(x: np.ndarray) -> Any:
    return ((x - 0.7) ** 2 - np.cos(5 * (x - 0.7))).sum(axis=-1)


def functions(size: Size) -> Iterator[Row]:
    """SciPy gets as many evaluations, and neither stops early nor polishes."""
    bounds, population = [(-4, 4)] * size.dim, 5 * size.dim
    ours = partial(raymeta.minimize, bounds=bounds, evaluations=size.evaluations)
    theirs = partial(
        differential_evolution,
        bounds=bounds,
        popsize=5,
        maxiter=size.evaluations // population - 1,
        tol=0,
        atol=-1,
        polish=False,
        rng=0,
    )
    peer = "SciPy's DE"
    yield beside("`minimize`", lambda: ours(ripples), peer, lambda: theirs(ripples))
    yield beside(
        "`minimize`, vectorized",
        lambda: ours(ripples, vectorized=True),
        peer,
        lambda: theirs(lambda x: ripples(x.T), vectorized=True, updating="deferred"),
    )
    yield beside(
        "`minimize`, a constraint",
        lambda: ours(ripples, constraints=np.sum),
        peer,
        lambda: theirs(ripples, constraints=NonlinearConstraint(np.sum, -np.inf, 0)),
    )
    yield beside(
        "`minimize`, a callback",
        lambda: ours(ripples, callback=lambda trial: False),
        peer,
        lambda: theirs(ripples, callback=lambda intermediate_result: False),
    )


def loss(config: dict[str, Any]) -> float:
    solver = config.get("solver", {})
    numbers = (value for name, value in config.items() if name != "solver")
    return sum((x - 0.3) ** 2 - math.cos(9 * x) / 9 for x in numbers) + solver.get("momentum", 0.5)


def settings(size: Size) -> Iterator[Row]:
    """The searcher's own time, since the objective takes none."""
    names = [f"x{index}" for index in range(size.settings)]
    space = dict.fromkeys(names, raymeta.Real(0, 1))
    solver = raymeta.Categorical([{"name": "sgd", "momentum": raymeta.Real(0, 1)}, {"name": "adam"}])
    minimize = partial(raymeta.minimize, evaluations=size.trials)

    def optimize(function: Any, *, conditional: bool = False, objectives: int = 1, **options: Any) -> None:
        def objective(trial: optuna.Trial) -> Any:
            config: dict[str, Any] = {name: trial.suggest_float(name, 0, 1) for name in names}
            if conditional and trial.suggest_categorical("solver", ["sgd", "adam"]) == "sgd":
                config["solver"] = {"momentum": trial.suggest_float("momentum", 0, 1)}
            return function(config)

        sampler = optuna.samplers.TPESampler(seed=0, **options)
        optuna.create_study(directions=["minimize"] * objectives, sampler=sampler).optimize(
            objective, size.trials
        )

    def two_losses(config: dict[str, Any]) -> tuple[float, float]:
        return loss(config), 1 - config["x0"]

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    peer = "Optuna's TPE"
    yield beside("`minimize` by `gp`", lambda: minimize(loss, space), peer, lambda: optimize(loss))
    yield beside(
        "`gp`, conditional",
        lambda: minimize(loss, space | {"solver": solver}),
        peer,
        lambda: optimize(loss, conditional=True),
    )
    yield beside(
        "`gp`, a constraint",
        lambda: minimize(loss, space, constraints=lambda config: 0.5 - config["x0"]),
        peer,
        lambda: optimize(loss, constraints_func=lambda trial: [0.5 - trial.params["x0"]]),
    )
    yield beside(
        "`gp`, two objectives",
        lambda: minimize(two_losses, space),
        peer,
        lambda: optimize(two_losses, objectives=2),
    )


def tuners(size: Size) -> Iterator[Row]:
    """Wall time of a real Tuner on every core, with trials that take no time."""
    space = {f"x{index}": tune.uniform(0, 1) for index in range(size.settings)}

    def run(searcher: Any, trials: int = size.trials) -> float:
        with tempfile.TemporaryDirectory() as folder, redirect_stdout(sys.stderr):
            config = tune.TuneConfig("min", "loss", searcher, num_samples=trials, reuse_actors=True)
            tuner = tune.Tuner(
                lambda config: {"loss": loss(config)},
                param_space=space,
                tune_config=config,
                run_config=tune.RunConfig(storage_path=folder, verbose=0),
            )
            return timed(tuner.fit)[0]

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with connected_ray():
        run(None, 2)
        theirs = run(OptunaSearch(seed=0))
        for optimizer in ("auto", "gmvo"):
            yield Row(
                f'`MetaSearch("{optimizer}")`', run(MetaSearch(optimizer)), "s", "`OptunaSearch`", theirs
            )


PARTS = {each.__name__: each for each in (estimators, functions, settings, tuners, studies, comparisons)}


def measure(quick: bool) -> Iterator[Row]:
    """The quick form leaves out the Tuners, which need Ray."""
    sizes = {"tiny": TINY} if quick else SIZES
    parts = [part for part in PARTS.values() if not (quick and part is tuners)]
    for name, size in sizes.items():
        for part in parts:
            for row in part(size):
                yield replace(row, work=f"{row.work} ({name})")


if __name__ == "__main__":
    for part in sys.argv[2:] or PARTS:
        for row in PARTS[part](SIZES[sys.argv[1]]):
            print("|", " | ".join(row.cells()), "|", flush=True)

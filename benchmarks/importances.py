"""How truly `Search.importances` ranks the settings of planted functions, beside Optuna.

Both see the same trials. The truth is each setting's total effect, from 20,000 draws of the function itself.
"""

import math
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from importlib.util import find_spec
from itertools import combinations
from typing import Any

import numpy as np

import raymeta
from benchmarks.harness import Row
from raymeta import Categorical, Integer, Real
from raymeta.spaces import SettingsSpace

Settings = dict[str, Any]
CLEAR_RATIO = 1.5  # of two true effects, for their order to count
NOISE = 0.1  # of the function's deviation


def units(names: str) -> Settings:
    return dict.fromkeys(names, Real(0, 1))


def ishigami(s: Settings) -> float:
    a, b, c = (math.pi * (2 * s[name] - 1) for name in "abc")
    return math.sin(a) + 7 * math.sin(b) ** 2 + 0.1 * c**4 * math.sin(a)


def friedman(s: Settings) -> float:
    return 10 * math.sin(math.pi * s["a"] * s["b"]) + 20 * (s["c"] - 0.5) ** 2 + 10 * s["d"] + 5 * s["e"]


def training(s: Settings) -> float:
    """The best rate falls with the depth, and a high one diverges."""
    excess = math.log10(s["rate"]) + 2 + s["depth"] / 4
    return 0.1 * excess**2 + math.exp(excess - 1.5) + 0.5 * (s["unit"] == "tanh") + (s["a"] - 0.3) ** 2


def conditional(s: Settings) -> float:
    solver = s["solver"]
    own = 6 * (solver["momentum"] - 0.8) ** 2 if solver["name"] == "sgd" else 0.5 * solver["beta"]
    return own + 4 * (s["a"] - 0.4) ** 2


def models(s: Settings) -> float:
    model = s["model"]
    if model["name"] == "trees":
        return 0.5 + 2 / model["depth"] + 0.3 * s["a"]
    return (math.log10(model["C"]) - 1) ** 2 / 8 + 0.3 * s["a"] if model["name"] == "svm" else 2.0


SOLVERS = [{"name": "sgd", "momentum": Real(0, 1)}, {"name": "adam", "beta": Real(0, 1), "idle": Real(0, 1)}]
MODELS = [
    {"name": "trees", "depth": Integer(1, 8), "idle": Real(0, 1)},
    {"name": "svm", "C": Real(1e-3, 1e3, log=True)},
    {"name": "mean"},
]
TRAINING = {"rate": Real(1e-6, 1, log=True), "depth": Integer(1, 8), "unit": ["relu", "tanh", "gelu"]}
FUNCTIONS: dict[str, tuple[Settings, Callable[[Settings], float]]] = {
    "graded": (units("abcdefg"), lambda s: sum((s[n] - 0.3) ** 2 / 2**k for k, n in enumerate("abcd"))),
    "pure interaction": (units("abcdef"), lambda s: 8 * (s["a"] - 0.5) * (s["b"] - 0.5) + s["c"]),
    "Ishigami": (units("abcde"), ishigami),
    "training": (TRAINING | units("abc"), training),
    "solver": ({"solver": Categorical(SOLVERS)} | units("abc"), conditional),
    "Friedman": (units("abcdefghij"), friedman),
    "valley": (units("abcdef"), lambda s: 10 * (s["a"] - s["b"] ** 2) ** 2 + 3 * abs(s["c"] - 0.6) + s["d"]),
    "models": ({"model": Categorical(MODELS)} | units("ab"), models),
}


def total_effects(ranges: Settings, f: Callable[[Settings], float], draws: int) -> tuple[Settings, float]:
    """Also gives the function's deviation."""
    space = SettingsSpace(ranges, seed=0)
    first, second = np.random.default_rng(1).random((2, draws, len(space.columns)))
    values = np.array(list(map(f, space.from_units(first))))
    effects = {}
    for column in space.columns:
        changed = first.copy()
        changed[:, column.index] = second[:, column.index]
        others = np.array(list(map(f, space.from_units(changed))))
        effects["/".join(column.path)] = np.square(others - values).mean()
    return effects, values.std()


def share_in_order(found: Settings, true: Settings) -> float:
    """Of the pairs of settings that clearly differ. A setting that is left out has no importance."""
    pairs = [sorted(pair, key=true.get) for pair in combinations(true, 2)]
    clear = [(low, high) for low, high in pairs if true[high] > CLEAR_RATIO * true[low]]
    gaps = [found.get(high, 0) - found.get(low, 0) for low, high in clear]
    return float((np.sign(gaps).mean() + 1) / 2)


def by_optuna(search: raymeta.Search, fanova: bool = False) -> Settings:
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        evaluator = optuna.importance.FanovaImportanceEvaluator(seed=0) if fanova else None
        return optuna.importance.get_param_importances(search.to_optuna(), evaluator=evaluator)


def measure(quick: bool) -> Iterator[Row]:
    judges = [raymeta.Search.importances]
    if find_spec("optuna") and not quick:
        judges += [by_optuna, partial(by_optuna, fanova=True)]
    for name, (ranges, f) in list(FUNCTIONS.items())[: 1 if quick else None]:
        true, deviation = total_effects(ranges, f, 500 if quick else 20_000)
        for optimizer in ("gp", "random"):
            shares = []
            for seed in range(1 if quick else 5):
                search = raymeta.Search(ranges, optimizer, evaluations=60, seed=seed)
                rng = np.random.default_rng(seed)
                while trial := search.ask():
                    search.tell(trial, f(trial.parameters) + rng.normal(0, NOISE * deviation))
                shares.append([100 * share_in_order(judge(search), true) for judge in judges])
            ours, *theirs = np.mean(shares, axis=0)
            peer = f"Optuna's default: {theirs[0]:.0f}%, its fANOVA: {theirs[1]:.0f}%" if theirs else ""
            yield Row(f"Pairs in order: {name}, 60 trials of `{optimizer}`", ours, "%", quality=peer)

import os
import pickle
import sys
import time

import numpy as np
import pytest

import raymeta
from tests.engine.shuffling import Clocked, Shuffling

BOUNDS = [(-5, 5)] * 3
TARGET = np.array([1.0, -2.0, 3.0])


def bowl(x):
    return ((x - TARGET) ** 2).sum(axis=-1)


def test_it_finds_the_minimum_with_an_exact_budget_vectorized_or_not():
    calls = []
    result = raymeta.minimize(lambda x: calls.append(1) or bowl(x), BOUNDS, evaluations=3001)
    np.testing.assert_allclose(result.x, TARGET, atol=0.02)
    assert result.nfev == len(calls) == 3001 and result.fun == bowl(result.x)
    for batch in (None, 7):
        assert (
            raymeta.minimize(bowl, BOUNDS, evaluations=3001, vectorized=True, batch=batch).fun == result.fun
        )


def test_the_starting_point_comes_first():
    assert raymeta.minimize(bowl, BOUNDS, evaluations=1, x0=TARGET).fun == 0


def test_named_settings():
    space = {"rate": raymeta.Real(1e-5, 1, log=True), "depth": raymeta.Integer(0, 9), "unit": ["a", "b", "c"]}

    def loss(settings):
        return abs(np.log10(settings["rate"]) + 3) + abs(settings["depth"] - 7) + (settings["unit"] != "b")

    best = raymeta.minimize(loss, space, "de", evaluations=1500).x
    assert best == {"rate": pytest.approx(1e-3, rel=0.1), "depth": 7, "unit": "b"}


def test_a_problem_brings_its_bounds():
    problem = raymeta.problems.get("sphere-shifted", dim=3)
    assert raymeta.minimize(problem, optimizer="l-shade", evaluations=5000).fun < 1e-6


@pytest.mark.parametrize("vectorized", [False, True])
def test_a_candidate_that_raises_counts_as_worst_and_is_reported(vectorized):
    def partly(x):
        if (x[..., 0] < 0).any():
            raise ArithmeticError("negative")
        return bowl(x)

    with pytest.warns(RuntimeWarning, match="ArithmeticError: negative"):
        result = raymeta.minimize(partly, BOUNDS, evaluations=2000, vectorized=vectorized)
    assert result.fun < 0.01 and 0 < result.failures < 2000


@pytest.mark.parametrize(
    ("f", "message"),
    [(lambda x: 1 / 0, "ZeroDivisionError"), (lambda x: x, "one number"), (lambda x: np.nan, "NaN")],
)
def test_an_objective_that_never_works_stops_the_search(f, message):
    with pytest.raises(raymeta.UserError, match=message):
        raymeta.minimize(f, BOUNDS, evaluations=50)


@pytest.mark.ray
def test_ray_gives_the_same_result():
    here, there = (raymeta.minimize(bowl, BOUNDS, evaluations=200, workers=count) for count in (1, 2))
    assert here.x.tolist() == there.x.tolist()


def on_pool(monkeypatch, pool):
    monkeypatch.setattr("raymeta.engine.runner.open_workers", lambda *_, **__: pool)
    return pool


def tried(result):
    return np.array(result.history.parameters).tolist()


@pytest.mark.parametrize(
    "options",
    [
        {"evaluations": 24},
        {"optimizer": "ahala", "evaluations": 60},
        {"optimizer": "de", "evaluations": 900},
        {"optimizer": "de", "evaluations": 900, "vectorized": True, "patience": 45},
        {"optimizer": "pso", "evaluations": 900, "target": 0.5},
    ],
    ids=str,
)
def test_the_order_in_which_calls_end_changes_nothing(monkeypatch, options):
    here = raymeta.minimize(bowl, BOUNDS, **options)
    on_pool(monkeypatch, Shuffling(room=7, seed=1))
    there = raymeta.minimize(bowl, BOUNDS, workers=7, **options)
    assert (tried(here), here.stopped, here.fun) == (tried(there), there.stopped, there.fun)


def test_a_small_budget_gets_the_model_and_a_population_asks_for_a_population():
    assert raymeta.minimize(bowl, BOUNDS, evaluations=40).fun < 0.1
    by_auto, by_name = (
        raymeta.minimize(bowl, BOUNDS, o, evaluations=40, population=8) for o in ("auto", "portfolio")
    )
    assert tried(by_auto) == tried(by_name)


@pytest.mark.parametrize("optimizer", ["de", "ahala"])
def test_asynchronous_keeps_uneven_workers_busy(monkeypatch, optimizer):
    pool = on_pool(monkeypatch, Clocked(room=16, seed=0))
    result = raymeta.minimize(bowl, BOUNDS, optimizer, evaluations=400, asynchronous=True, workers=16)
    assert pool.busy > 0.8 and result.nfev == len(set(map(tuple, tried(result)))) == 400 and result.fun < 0.5


def test_asynchronous_batches_learn_from_each_other(monkeypatch):
    on_pool(monkeypatch, Clocked(room=2, seed=0))
    options = {"evaluations": 1000, "vectorized": True, "asynchronous": True, "workers": 2}
    assert raymeta.minimize(bowl, BOUNDS, **options).fun < 0.01


def test_a_result_can_be_pickled_without_its_function():
    problem = raymeta.Problem(lambda x: bowl(x), BOUNDS, integers=[0])
    result = pickle.loads(pickle.dumps(raymeta.minimize(problem, evaluations=1000)))
    assert result.x[0] == 1 and {x[0] % 1 for x in result.history.parameters} == {0}


def test_the_history_has_every_evaluation():
    seen = []
    result = raymeta.minimize(lambda x: seen.append(x.tolist()) or bowl(x), BOUNDS, evaluations=1000)
    assert tried(result) == seen and result.history.values.tolist() == bowl(np.array(seen)).tolist()
    frame = result.history.to_frame()
    assert frame.loc[frame["value"].idxmin(), ["x_0", "x_1", "x_2"]].tolist() == result.x.tolist()


def test_a_long_history_keeps_its_values_and_the_answer(monkeypatch):
    whole = raymeta.minimize(bowl, BOUNDS, evaluations=2000)
    monkeypatch.setattr("raymeta.search.function_search.KEPT_CELLS", 300)
    short = raymeta.minimize(bowl, BOUNDS, evaluations=2000)
    assert (
        short.history[-1].parameters is None
        and short.history.values.tolist() == whole.history.values.tolist()
    )
    assert (short.x.tolist(), short.fun, short.feasible) == (whole.x.tolist(), whole.fun, True)


@pytest.mark.parametrize("calls", [{}, {"vectorized": True}, {"vectorized": True, "batch": 7}])
@pytest.mark.parametrize(
    "rule", [{"target": 0.01}, {"callback": lambda trial: (trial.parameters**2).sum() < 0.01}]
)
def test_a_long_search_that_stops_within_a_generation_keeps_its_answer(monkeypatch, calls, rule):
    monkeypatch.setattr("raymeta.search.function_search.KEPT_CELLS", 100)
    result = raymeta.minimize(lambda x: (x**2).sum(axis=-1), BOUNDS, optimizer="de", **calls, **rule)
    assert result.stopped in rule and (result.x**2).sum() == result.fun == result.history.values.min() < 0.01


def test_target_patience_and_callback_stop_at_once():
    calls = []
    result = raymeta.minimize(lambda x: calls.append(bowl(x)) or calls[-1], BOUNDS, target=0.01)
    assert result.stopped == "target" and calls[-1] == result.fun <= 0.01 < min(calls[:-1])

    result = raymeta.minimize(lambda x: max(bowl(x), 1), BOUNDS, patience=200)
    assert result.stopped == "patience" and result.nfev == result.history.best().number + 201

    numbers = []
    result = raymeta.minimize(bowl, BOUNDS, callback=lambda t: numbers.append(t.number) or t.number == 41)
    assert (result.stopped, result.nfev, numbers) == ("callback", 42, list(range(42)))


@pytest.mark.parametrize("vectorized", [False, True])
def test_timeout(monkeypatch, vectorized):
    calls = []
    monkeypatch.setattr("time.monotonic", lambda: len(calls))
    result = raymeta.minimize(lambda x: calls.append(x) or bowl(x), BOUNDS, timeout=5, vectorized=vectorized)
    assert (result.stopped, len(calls)) == ("timeout", 5)


@pytest.mark.parametrize("evaluations", [50, 10_000])
def test_ctrl_c_gives_the_best_so_far(evaluations):
    values = []

    def interrupted(x):
        if len(values) == 9:
            raise KeyboardInterrupt
        values.append(bowl(x))
        return values[-1]

    with pytest.warns(RuntimeWarning, match="Interrupted"):
        result = raymeta.minimize(interrupted, BOUNDS, evaluations=evaluations)
    assert (result.stopped, result.nfev, result.fun, bowl(result.x)) == ("interrupted", 9, *[min(values)] * 2)
    with pytest.raises(KeyboardInterrupt):
        raymeta.minimize(interrupted, BOUNDS, evaluations=evaluations)


def test_an_objective_that_exits_fails_only_its_candidate():
    with pytest.warns(RuntimeWarning, match="SystemExit"):
        result = raymeta.minimize(lambda x: sys.exit(0) if x[0] < 0 else bowl(x), BOUNDS, evaluations=2000)
    assert result.fun < 0.01 and result.failures


@pytest.mark.parametrize("optimizer", ["auto", "gp", "pso", "random"])
def test_a_finite_space_ends_with_each_setting_tried_once(optimizer):
    space = {"solver": [{"name": "sgd", "steps": raymeta.Integer(1, 4)}, {"name": "adam"}], "size": [8, 4, 2]}
    result = raymeta.minimize(
        lambda s: s["solver"].pop("steps", 9) * s["size"], space, optimizer, evaluations=99
    )
    assert (result.stopped, result.nfev, len(set(map(str, result.history.parameters)))) == (
        "exhausted",
        15,
        15,
    )
    assert result.x == {"solver": {"name": "sgd", "steps": 1}, "size": 2}


@pytest.mark.parametrize("unit", [1e-6, 1000])
def test_a_pressure_vessel_is_feasible_in_any_unit(unit):
    def cost(x):
        a, b, r, length = x.T
        return unit * (
            0.6224 * a * r * length + 1.7781 * b * r**2 + 3.1661 * a**2 * length + 19.84 * a**2 * r
        )

    limits = [
        lambda x: 0.0193 * x[:, 2] - x[:, 0],
        lambda x: 0.00954 * x[:, 2] - x[:, 1],
        lambda x: 1296000 - np.pi * x[:, 2] ** 2 * (x[:, 3] + 4 / 3 * x[:, 2]),
    ]
    problem = raymeta.Problem(cost, [(0, 99), (0, 99), (10, 200), (10, 200)], constraints=limits)
    result = raymeta.minimize(problem, optimizer="l-shade")
    assert result.feasible and result.violation == problem.violation(result.x[None]) == 0
    assert result.fun / unit == pytest.approx(5885.333, rel=1e-2)


def test_constraint_traps():
    def in_place(x):
        x -= 1
        return (x**2).sum(axis=-1)

    box = [(-5, 5)] * 2
    edits = raymeta.Problem(in_place, box, constraints=[lambda x: 2 - x[:, 0]])
    assert raymeta.minimize(edits, evaluations=3000).x == pytest.approx([2, 1], abs=1e-3)
    rows = raymeta.minimize(in_place, box, constraints=lambda x: 2 - x, evaluations=3000)
    assert rows.x == pytest.approx([2, 2], abs=1e-3)
    with pytest.raises(raymeta.UserError, match="true or false"):
        raymeta.minimize(in_place, box, constraints=lambda x: x.sum() > 4, evaluations=1000)


def test_an_equality_and_a_model_of_constraints_on_named_settings():
    on_line = raymeta.minimize(bowl, BOUNDS, equalities=lambda x: x.sum() - 5, vectorized=False)
    assert on_line.feasible and on_line.x == pytest.approx(TARGET + 1, abs=0.02)
    space = {"a": raymeta.Real(0, 1), "b": raymeta.Real(0, 1)}
    result = raymeta.minimize(
        lambda s: s["a"] + s["b"],
        space,
        constraints=lambda s: 1e-9 * (0.25 - s["a"] * s["b"]),
        evaluations=30,
    )
    assert result.feasible and 1 <= result.fun < 1.05


def test_no_feasible_point_is_said_aloud():
    with pytest.warns(RuntimeWarning, match="No feasible point"):
        result = raymeta.minimize(bowl, BOUNDS, constraints=lambda x: 6 - x[0], evaluations=1000, target=99)
    assert not result.feasible and not result.front and result.violation == pytest.approx(1, abs=0.01)


def two_bowls(x):
    return (x**2).sum(axis=-1), ((x - 2) ** 2).sum(axis=-1)


@pytest.mark.parametrize(
    "options",
    [{"evaluations": 30}, {"evaluations": 1000}, {"evaluations": 1000, "objectives": 2, "vectorized": True}],
    ids=str,
)
def test_several_objectives_give_a_front(monkeypatch, options):
    result = raymeta.minimize(two_bowls, [(-5, 5)], **options)
    x, values = np.ravel(result.front.parameters), result.front.values
    assert result.nfev == options["evaluations"] and result.fun.tolist() == values[0].tolist()
    assert len(x) > 9 and -0.2 < x.min() < 0.2 and 1.8 < x.max() < 2.2
    assert (np.diff(values[:, 0]) > 0).all() and (np.diff(values[:, 1]) < 0).all()
    on_pool(monkeypatch, Shuffling(room=5, seed=0))
    assert tried(raymeta.minimize(two_bowls, [(-5, 5)], workers=5, **options)) == tried(result)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizer": "pso"}, "pso minimises one objective"),
        ({"objectives": 3}, "must return 3 numbers"),
        ({"target": 1}, "target is for one objective"),
        ({"patience": 0}, "patience must be"),
        ({"timeout": -1}, "timeout must be"),
        ({"trial_timeout": "1"}, "trial_timeout must be"),
        ({"callback": 1}, "callback must be"),
    ],
)
def test_mistakes_are_named(options, message):
    with pytest.raises(raymeta.UserError, match=message):
        raymeta.minimize(two_bowls, [(-5, 5)], evaluations=20, **options)


@pytest.mark.ray
@pytest.mark.slow
def test_a_candidate_that_hangs_or_kills_its_worker_counts_as_worst():
    def hostile(x):
        if x[0] == 4:
            time.sleep(600)
        if x[0] == 5:
            os._exit(1)
        return float(abs(x[0]))

    with pytest.warns(RuntimeWarning, match="2 of 6 candidates failed"):
        result = raymeta.minimize(
            hostile, [(0, 5)], "random", evaluations=6, x0=[[4], [5], [0]], trial_timeout=5
        )
    assert [t.error.partition(":")[0] for t in result.history[:2]] == ["TaskTimeout", "WorkerCrashed"]
    assert result.fun == 0


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
@pytest.mark.parametrize("options", [{"evaluations": 9}, {"optimizer": "de", "evaluations": 40}], ids=str)
def test_a_tensor_with_a_gradient_is_a_number(options, dtype):
    torch = pytest.importorskip("torch")

    def tensor(x):
        return torch.tensor(bowl(x), dtype=getattr(torch, dtype), requires_grad=True) * 1

    def number(x):
        return np.array(tensor(x).tolist())[()]

    for form in (lambda f: f, lambda f: lambda x: (f(x), -f(x))):
        for vectorized in (False, True):
            given = options | {"vectorized": vectorized, "optimizer": "random"}
            ours, plain = (
                raymeta.minimize(form(f), BOUNDS, constraints=lambda x, f=f: f(x) - 99, **given)
                for f in (tensor, number)
            )
            assert ours.failures == 0 and ours.history.values.tolist() == plain.history.values.tolist()
    assert raymeta.minimize(tensor, BOUNDS, **options).fun == raymeta.minimize(number, BOUNDS, **options).fun


@pytest.mark.parametrize("odd", ["diverged", 10**400, 1j, np.nan, None], ids=lambda odd: type(odd).__name__)
@pytest.mark.parametrize("how", ["gp", "de", "vectorized", "two objectives"])
def test_a_result_that_is_no_number_fails_one_trial_with_a_warning(odd, how):
    def one(x):
        value = odd if x[0] == 4 else bowl(x)
        return (value, 1.0) if how == "two objectives" else value

    f = (lambda points: [one(x) for x in points]) if how == "vectorized" else one
    optimizer = "gp" if how == "gp" else "random"
    options = {"x0": [4, 0, 0], "evaluations": 9, "distinct": False, "vectorized": how == "vectorized"}
    with pytest.warns(RuntimeWarning, match="1 of 9 candidates failed"):
        result = raymeta.minimize(f, BOUNDS, optimizer, **options)
    assert [trial.state == "failed" for trial in result.history] == [True] + [False] * 8

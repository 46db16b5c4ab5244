"""Searches with `steps`, on planted learning curves."""

import math
import pickle
from functools import partial

import numpy as np
import pytest

from raymeta import Integer, Real, Search, UserError, minimize
from raymeta.search.curves import Curve, Standings, rungs_for
from raymeta.search.pruners import Limits
from raymeta.search.trial import Trial

STEPS = 20
SQUARE = {"x": Real(0, 1), "y": Real(0, 1)}


def bowl(settings):
    return (settings["x"] - 0.7) ** 2 + (settings["y"] - 0.3) ** 2


def left(step):
    return (1 - step / STEPS) ** 2


def steady(settings):
    for step in range(1, STEPS + 1):
        yield bowl(settings) + left(step)


def slow_ones_win(settings):
    for step in range(1, STEPS + 1):
        yield bowl(settings) + (3 - 3 * bowl(settings)) * left(step)


def noise_at_first(settings):
    rng = np.random.default_rng(int(1e9 * settings["x"]))
    for step in range(1, STEPS + 1):
        yield 2 + left(step) + rng.random() / 3 if step < STEPS / 2 else bowl(settings) + left(step)


def idle_at_first(settings):
    rng = np.random.default_rng(int(1e9 * settings["x"]))
    for step in range(1, STEPS + 1):
        yield 2 + rng.random() / 1000 if step < STEPS / 3 else bowl(settings) + left(step)


def diverging(settings):
    for step, loss in enumerate(steady(settings)):
        yield math.nan if settings["x"] > 0.8 and step >= 1 else loss


def ending_by_itself(settings):
    for step in range(1, 5 + int(10 * settings["y"])):
        yield bowl(settings) + 0.3**step


def noisy(settings):
    rng = np.random.default_rng(int(1e9 * settings["x"]))
    return (loss + rng.normal() / 100 for loss in steady(settings))


def drive(search, train, workers=1, trials=math.inf, sign=1):
    """Running trials take turns to make a step. Gives the steps made."""
    running, steps = [], 0
    while True:
        while len(running) < workers and trials > 0 and (trial := search.ask()):
            running.append((trial, train(trial.parameters)))
            trials -= 1
        if not running:
            return steps
        trial, losses = running.pop(0)
        loss = next(losses, None)
        steps += loss is not None
        if loss is not None and search.report(trial, sign * loss):
            running.append((trial, losses))
        else:
            search.tell(trial)


def summary(history):
    return [(trial.parameters, len(trial.curve), trial.state) for trial in history]


def standings_of(*curves, steps=4):
    """Trials with these losses. Those that have all the steps are complete, and the others pruned."""
    trials = [
        Trial(number, None, curve=dict(enumerate(losses, 1))).finish(losses[-1], pruned=len(losses) < steps)
        for number, losses in enumerate(curves)
    ]
    return Standings([Curve.of(trial, rungs_for(steps)) for trial in trials], rungs_for(steps), steps)


@pytest.mark.parametrize("steps", [1, 2, 3, 10, 50, 1000, 10**6])
def test_rungs_rise_and_end_before_the_last_step(steps):
    rungs = rungs_for(steps)
    assert rungs == sorted(set(rungs)) and len(rungs) <= 11
    assert all(1 <= rung < steps for rung in rungs) and bool(rungs) == (steps > 1)


def test_a_stopped_trial_keeps_its_place_while_those_that_go_on_trade_theirs():
    places = standings_of([5, 4, 3, 2], [6], [7, 4.5, 2, 1], [8]).places()
    assert sorted(places, key=places.get) == [2, 1, 0, 3]
    assert sorted(places.values()) == [1 / 8, 3 / 8, 5 / 8, 7 / 8]


def test_a_repeated_training_shares_the_place_of_the_first():
    places = standings_of([5, 4, 3, 2], [5, 4, 3], [6, 5, 4, 3]).places()
    assert places == {0: 1 / 4, 1: 1 / 4, 2: 3 / 4}


def test_limits_apply_to_the_lowest_loss_and_only_as_a_rung_is_passed():
    limits = Limits({2: 1.0, 8: 0.5})
    assert limits.stops({1: 2.0, 2: 1.5}) and not limits.stops({1: 0.9, 2: 1.5})
    assert not limits.stops({1: 2.0}) and not limits.stops({1: 2.0, 2: 1.5, 3: 1.5})
    assert limits.stops({10: 0.7}) and not limits.stops({10: 0.5})


@pytest.mark.parametrize("workers", [1, 16])
@pytest.mark.parametrize("train", [steady, diverging, ending_by_itself, noisy])
def test_it_finds_the_optimum_with_a_part_of_the_steps(train, workers):
    search = Search(SQUARE, evaluations=60, steps=STEPS)
    steps = drive(search, train, workers)
    assert search.best.state == "complete" and bowl(search.best.parameters) < 0.01
    assert steps < 0.55 * 60 * STEPS


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("train", [slow_ones_win, noise_at_first, idle_at_first])
def test_it_learns_when_the_start_of_a_curve_says_nothing_of_its_end(train, seed):
    search = Search(SQUARE, evaluations=60, steps=STEPS, seed=seed)
    drive(search, train)
    assert search.best.value < 0.01


@pytest.mark.parametrize("evaluations", [1, 2, 3, 5, 8, 12])
def test_the_smallest_budget_still_runs_a_trial_to_its_end(evaluations):
    search = Search(SQUARE, evaluations=evaluations, steps=STEPS)
    drive(search, steady)
    assert len(search.best.curve) == STEPS


@pytest.mark.parametrize("seed", range(5))
def test_the_best_config_of_a_small_space_is_never_stopped(seed):
    search = Search({"x": Real(0, 1, step=0.35), "y": Real(0, 1, step=0.3)}, steps=STEPS, seed=seed)
    drive(search, steady)
    assert search.best.parameters == pytest.approx({"x": 0.7, "y": 0.3})


def test_the_mode_and_the_unit_change_nothing():
    low, high = (Search(SQUARE, evaluations=30, steps=STEPS, mode=mode) for mode in ("min", "max"))
    drive(low, steady)
    drive(high, steady, sign=-1024)
    assert summary(low.history) == summary(high.history)


def test_a_training_that_repeats_another_is_stopped():
    def rounded(settings):
        return steady({name: round(value * 3) / 3 for name, value in settings.items()})

    search = Search(SQUARE, evaluations=50, steps=STEPS)
    drive(search, rounded)
    best_ones = [trial for trial in search.history if trial.curve[1] == search.best.curve[1]]
    assert len(best_ones) > 3 and np.median([len(trial.curve) for trial in best_ones]) <= 4


def test_settings_that_only_act_late_are_not_taken_for_repeats():
    def late(settings):
        return (left(step) + (step > STEPS - 3) * bowl(settings) + 1 for step in range(1, STEPS + 1))

    search = Search(SQUARE, evaluations=40, steps=STEPS)
    drive(search, late)
    assert bowl(search.best.parameters) < 0.01


def test_a_starting_point_runs_to_its_end_and_known_results_guide_the_search():
    search = Search(SQUARE, evaluations=25, steps=STEPS)
    for x, y in np.random.default_rng(0).random((15, 2)):
        search.add({"x": x, "y": y}, bowl({"x": x, "y": y}))
    drive(search, steady, trials=20)
    search.enqueue({"x": 0.0, "y": 1.0})
    drive(search, steady)
    assert len(search.history[35].curve) == STEPS and search.best.value < 0.003


@pytest.mark.parametrize(
    ("value", "mode", "state"), [(math.nan, "min", "failed"), (-math.inf, "max", "pruned")]
)
def test_a_training_that_diverges_stops_at_once(value, mode, state):
    search = Search(SQUARE, evaluations=1, steps=1000, mode=mode)
    trial = search.ask()
    assert search.report(trial, 1.0) and not search.report(trial, value)
    search.tell(trial)
    assert trial.state == state


def test_several_objectives_stop_nothing():
    search = Search(SQUARE, evaluations=12, steps=STEPS, mode=["min", "max"])
    while trial := search.ask():
        assert sum(search.report(trial, loss) for loss in steady(trial.parameters)) == STEPS - 1
        search.tell(trial, (bowl(trial.parameters), trial.parameters["x"]))


@pytest.mark.parametrize("optimizer", ["random", "tpe", "cma-es"])
def test_other_optimizers_stop_trials_too(optimizer):
    search = Search(SQUARE, optimizer, evaluations=60, steps=STEPS)
    assert drive(search, steady) < 0.7 * 60 * STEPS
    assert search.best.value == min(map(bowl, search.history.parameters))


def test_with_steps_auto_is_gp_for_any_budget():
    search = Search(SQUARE, evaluations=10**6, steps=STEPS)
    search.ask()
    assert search.rounds[0].sampler == "gp"


@pytest.mark.parametrize("asynchronous", [True, False])
def test_a_stored_or_pickled_search_goes_on_as_if_it_had_not_stopped(tmp_path, asynchronous):
    opened = partial(Search, SQUARE, evaluations=40, steps=STEPS, asynchronous=asynchronous)
    whole, pickled = opened(), opened()
    drive(whole, noisy)
    for trials in (5, 17, 18):
        with opened(out=tmp_path) as stored:
            drive(stored, noisy, trials=trials)
        drive(pickled := pickle.loads(pickle.dumps(pickled)), noisy, trials=trials)
    assert summary(Search.read(tmp_path).history) == summary(pickled.history) == summary(whole.history)


def test_in_a_search_that_waits_no_clock_decides():
    searches = [Search(SQUARE, evaluations=50, steps=STEPS, asynchronous=False) for _ in range(2)]
    drive(searches[0], noisy)
    drive(searches[1], noisy, workers=5)
    assert summary(searches[0].history) == summary(searches[1].history)


def test_minimize_runs_a_function_that_yields_as_a_search_would_and_closes_it(tmp_path):
    closed = []

    def train(settings):
        try:
            yield from steady(settings)
            yield -1.0  # one too many
        finally:
            closed.append(settings)

    result = minimize(train, SQUARE, evaluations=40, steps=STEPS, out=tmp_path)
    search = Search(SQUARE, evaluations=40, steps=STEPS, asynchronous=False)
    drive(search, steady)
    assert summary(result.history) == summary(search.history) == summary(Search.read(tmp_path).history)
    assert closed == result.history.parameters and result.fun == search.best.value


def test_minimize_keeps_to_constraints_though_infeasible_curves_lead():
    result = minimize(steady, SQUARE, evaluations=60, steps=STEPS, constraints=lambda at: at["x"] - 0.4)
    assert result.feasible and result.fun == pytest.approx(0.3**2, abs=0.02)


def test_a_yielding_function_that_raises_diverges_or_gives_nothing_fails_that_trial():
    def train(settings):
        if settings["n"] > 0:
            yield [0, 1.0, math.nan, 2.0][settings["n"]]
        if settings["n"] == 1:
            raise ArithmeticError

    with pytest.warns(RuntimeWarning):
        result = minimize(train, {"n": Integer(0, 3)}, evaluations=4, steps=STEPS)
    assert (result.failures, result.x) == (3, {"n": 3})


@pytest.mark.parametrize(
    ("function", "options", "message"),
    [
        (steady, {}, "yields"),
        (bowl, {"steps": 5}, "must yield"),
        (lambda settings: iter([(1, 2)]), {"steps": 5}, "one number"),
        (steady, {"steps": 0}, "steps"),
        (steady, {"steps": 5, "vectorized": True}, "one candidate"),
    ],
)
def test_minimize_refuses_a_function_that_does_not_fit_its_steps(function, options, message):
    with pytest.raises(UserError, match=message):
        minimize(function, SQUARE, evaluations=5, **options)


@pytest.mark.ray
@pytest.mark.usefixtures("any_ray")
def test_workers_stop_the_same_trials():
    def train(settings):
        return ((settings["x"] - 0.7) ** 2 + 1 / step for step in range(1, 21))

    alone, spread = (minimize(train, SQUARE, evaluations=30, steps=20, workers=count) for count in (1, 2))
    assert summary(alone.history) == summary(spread.history)
    assert any(trial.state == "pruned" for trial in spread.history)

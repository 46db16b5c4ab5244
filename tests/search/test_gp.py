import math
import pickle

import numpy as np
import pytest
from scipy.optimize import approx_fprime, minimize
from scipy.stats import norm, zscore
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern

from raymeta import Categorical, Integer, Real, UserError, problems
from raymeta.optimizers.pareto import hypervolume
from raymeta.search.gp import GPSampler
from raymeta.search.gp import sampler as sampler_module
from raymeta.search.gp.acquisition import (
    HypervolumeImprovement,
    log_expected_improvement,
    log_off_plateau,
    plateau_radius,
)
from raymeta.search.gp.features import Features
from raymeta.search.gp.model import SHARED, GaussianProcess, Kernel, Likelihood, Posterior, Sample
from raymeta.search.gp.targets import penalties
from raymeta.search.trial import State, Trial
from raymeta.spaces import SettingsSpace

SQUARE = {"x": Real(0, 1), "y": Real(0, 1)}
MIXED = {
    "rate": Real(1e-5, 1, log=True),
    "width": [128, 16, 64, 32],
    "solver": Categorical([{"name": "sgd", "momentum": Real(0, 1)}, {"name": "adam"}, {"name": "lbfgs"}]),
}


def bowl(config):
    return (config["x"] - 0.3) ** 2 + (config["y"] - 0.8) ** 2


def mixed_loss(config):
    solver = abs(config["solver"].get("momentum", 0.2) - 0.7)
    return abs(math.log10(config["rate"]) + 3) + abs(math.log2(config["width"]) - 6) / 2 + 2 * solver


def make(dimensions, seed=0, **options):
    return GPSampler(SettingsSpace(dimensions, seed=seed), seed=seed, **options)


def drive(sampler, f, count, constraints=lambda config: (), workers=1, start=0):
    """The trials of a search in which the oldest running one ends first."""
    trials = []
    while len(trials) < count and (trial := sampler.ask(start + len(trials))) is not None:
        trials.append(
            trial.finish(*np.atleast_1d(f(trial.parameters)), constraints=constraints(trial.parameters))
        )
        if len(trials) >= workers:
            sampler.tell(trials[-workers])
    return trials


def best(trials):
    return min(trials, key=lambda trial: (trial.violation, trial.value))


def test_the_posterior_agrees_with_scikit_learn_and_pending_points_only_shrink_its_variance():
    rng = np.random.default_rng(0)
    x, y, new = rng.random((12, 2)), rng.normal(size=10), rng.random((5, 2))
    features = Features(SettingsSpace(SQUARE, seed=0))
    weights = np.zeros(len(features.setting_of_effect))
    kernel = Kernel(np.array([2, 0.5]), weights, joint=1.5, noise=0.01, rough=0, decay=1)
    mean, deviation = Posterior(features, kernel, x, y).predict(new)
    theirs = GaussianProcessRegressor(1.5 * Matern([0.5, 2], nu=2.5), alpha=0.01, optimizer=None)
    assert mean == pytest.approx(theirs.fit(x[:10], y).predict(new))
    assert deviation == pytest.approx(theirs.fit(x, np.zeros(12)).predict(new, return_std=True)[1])


def test_the_gradient_of_the_fit_matches_finite_differences():
    space, rng = SettingsSpace(MIXED, seed=0), np.random.default_rng(0)
    features = Features(space)
    sample = Sample(features, features(space.snap(rng.random((15, 4)))), rng.normal(size=15))
    model, logs = GaussianProcess(features), rng.normal(size=SHARED + features.settings) / 2
    expected = approx_fprime(logs, lambda at: Likelihood(sample, model.kernel(at)).value, 1e-7)
    assert Likelihood(sample, model.kernel(logs)).derivatives()[0] == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_a_few_fits_come_near_the_mode_that_scipy_finds(seed):
    space, rng = SettingsSpace(MIXED, seed=seed), np.random.default_rng(seed)
    features, units = Features(space), space.snap(rng.random((40, 4)))
    y = zscore([mixed_loss(config) + rng.normal() / 5 for config in space.from_units(units)])
    model, sample = GaussianProcess(features), Sample(features, features(units), y)
    reached = max(model.fit(features(units), y) for _ in range(3))
    mode = minimize(lambda at: -Likelihood(sample, model.kernel(at)).value - model.log_prior(at), model.logs)
    assert reached == pytest.approx(-mode.fun, abs=0.3)


def test_expected_improvement_matches_its_closed_form_and_never_underflows():
    z = np.linspace(-6, 40, 47)
    expected = 2 * (z * norm.cdf(z) + norm.pdf(z)) * math.sqrt(2 * math.pi)
    assert np.exp(log_expected_improvement(-2 * z, np.full(47, 2), 0)) == pytest.approx(expected)
    assert (np.diff(log_expected_improvement(np.logspace(0, 8, 30), np.ones(30), 0)) < 0).all()


@pytest.mark.parametrize("objectives", [2, 3, 4])
def test_a_certain_prediction_improves_the_hypervolume_by_what_it_adds(objectives):
    points = np.abs(np.random.default_rng(0).normal(size=(17, objectives)))
    front, new = np.split(points / np.linalg.norm(points, axis=1, keepdims=True), [12])
    reference = np.full(objectives, 1.2)
    added = [hypervolume([*front, point], reference) - hypervolume(front, reference) for point in new]
    gains = HypervolumeImprovement(front, reference)(new.T, np.full(new.T.shape, 1e-9))
    assert np.exp(gains) / math.sqrt(2 * math.pi) ** objectives == pytest.approx(added)


@pytest.mark.parametrize("workers", [1, 8])
def test_it_finds_the_optimum_of_a_mixed_conditional_space(workers):
    found = best(drive(make(MIXED), mixed_loss, 60, workers=workers))
    assert found.value < 0.15 and found.parameters["solver"]["name"] == "sgd"


@pytest.mark.parametrize("change", [lambda v: v * 1e-300, lambda v: v * 1e308, lambda v: v - 1e6])
def test_the_scale_and_sign_of_the_values_do_not_matter(change):
    assert bowl(best(drive(make(SQUARE), lambda c: change(bowl(c)), 30)).parameters) < 1e-4


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(6))
def test_any_results_leave_it_proposing_new_configs(seed):
    rng = np.random.default_rng(seed)
    odd = rng.choice([0, 1, -1e308, 1.7e308, 5e-324, np.inf, -np.inf, np.nan], 1 + seed, replace=False)
    sampler = make(MIXED, objectives=1 + seed % 2)
    trials = drive(sampler, lambda c: rng.choice(odd, 1 + seed % 2), 25, lambda c: rng.choice(odd, seed % 3))
    assert len({repr(trial.parameters) for trial in trials}) == 25


@pytest.mark.parametrize("bad", [np.nan, np.inf, 1e30])
def test_it_learns_to_avoid_a_region_that_fails(bad):
    trials = drive(make(SQUARE), lambda c: bad if c["x"] > 0.4 else bowl(c), 50)
    assert sum(trial.parameters["x"] > 0.4 for trial in trials[10:]) <= 10  # 24 by chance
    assert best(trials).value < 1e-3


@pytest.mark.parametrize(
    "penalty",
    [lambda c: 1e30, lambda c: np.inf, lambda c: 1e6 + bowl(c), lambda c: 1e30 if c["y"] > 0.5 else 1e10],
)
def test_a_penalty_leads_to_the_very_trials_that_nan_does(penalty):
    def tried(bad):
        trials = drive(make(SQUARE), lambda c: bad(c) if c["x"] > 0.4 else bowl(c), 25)
        return [trial.parameters for trial in trials]

    assert tried(penalty) == tried(lambda c: np.nan)


@pytest.mark.parametrize("values", [[1e-9, 2e-9, 0.01, 5], [0, 0, 0.01], [1, 30, 1e3, 1e5], [-1e9, 1, 5e3]])
def test_values_that_only_spread_widely_are_no_penalties(values):
    assert not penalties(np.array(values, float)).any()


def test_failures_by_chance_do_not_drive_it_from_the_optimum():
    rng = np.random.default_rng(0)
    assert best(drive(make(SQUARE), lambda c: np.nan if rng.random() < 0.3 else bowl(c), 35)).value < 1e-3


@pytest.mark.parametrize("workers", [1, 100])
def test_a_finite_space_is_tried_once_and_ends(workers):
    sampler = make([{"a": Integer(1, 9, log=True), "b": ["u", "v", None]}, {"a": [9, 10], "b": ["u"]}])
    trials = drive(sampler, lambda c: c["a"], 100, workers=workers)
    assert len(trials) == len({repr(trial.parameters) for trial in trials}) == 28
    assert sampler.exhausted and sampler.ask(100) is None


def test_good_neighbours_that_tie_mark_a_plateau_and_diverged_ones_do_not():
    x = np.array([[0.0], [0.01], [0.5], [0.52], [0.9], [0.96]])
    assert plateau_radius(x, np.array([[1], [2], [3], [4], [9], [9]])) == 0
    assert (radius := plateau_radius(x, np.array([[1], [1], [3], [3], [8], [9]]))) == pytest.approx(0.02)
    assert np.exp(log_off_plateau(np.array([[0.521], [0.6]]), x, radius)) == pytest.approx([0, 1], abs=1e-4)


def test_trials_in_flight_keep_apart():
    sampler = make(SQUARE)
    drive(sampler, bowl, 8)
    points = np.array([list(sampler.ask(8 + n).parameters.values()) for n in range(8)])
    distances = np.linalg.norm(points[:, None] - points, axis=2) + np.eye(8)
    assert np.median(distances.min(axis=1)) > 0.03


def test_the_seed_fixes_the_search_across_pickling_and_renaming():
    whole = [trial.parameters for trial in drive(make(SQUARE), bowl, 20)]
    drive(sampler := make(SQUARE), bowl, 10)
    assert [t.parameters for t in drive(pickle.loads(pickle.dumps(sampler)), bowl, 10, start=10)] == whole[
        10:
    ]
    renamed = make({"learning_rate": Real(0, 1), "dropout": Real(0, 1)})
    trials = drive(renamed, lambda c: bowl(dict(zip("xy", c.values(), strict=True))), 20)
    assert [list(t.parameters.values()) for t in trials] == [list(config.values()) for config in whole]


def test_a_warm_start_guides_the_first_trial_and_is_not_repeated():
    sampler = make({"x": Real(0, 1, step=0.1), "y": Real(0, 1, step=0.1)})
    known = [{"x": x, "y": y} for x in (0, 0.2, 0.4, 0.7, 1) for y in (0, 0.4, 0.7, 1)]
    for number, config in enumerate(known):
        sampler.tell(Trial(number, config).finish(bowl(config)))
    sampler.tell(Trial(20, {"x": 0.9, "y": 0.1}))
    trials = drive(sampler, bowl, 200, start=21)
    assert trials[0].value < 0.011 and len(trials) == 121 - 21


def test_a_trial_stopped_early_is_not_taken_for_a_finished_one():
    """Here a short run has the lowest values of all, as where a loss adds up over epochs."""
    sampler, kept = make(SQUARE), []
    for number in range(40):
        trial = sampler.ask(number)
        kept.append(trial.parameters["x"] < 0.5)
        sampler.tell(trial.finish(bowl(trial.parameters) - 5 * (not kept[-1])))
        if not kept[-1]:  # as under Tune, it turns out only later to have been cut short
            trial.state, trial.fidelity = State.PRUNED, 1
            sampler.tell(trial)
    assert sum(kept[10:]) >= 22


def test_a_long_search_models_a_bounded_number_of_trials(monkeypatch):
    monkeypatch.setattr(sampler_module, "MODEL_TRIALS", 20)
    sizes, posterior = [], GaussianProcess.posterior
    monkeypatch.setattr(GaussianProcess, "posterior", lambda *a: sizes.append(len(a[1])) or posterior(*a))
    assert best(drive(make(SQUARE), bowl, 60)).value < 2e-4 and max(sizes) == 20


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_it_finds_a_small_feasible_region_and_its_best_point_in_any_unit(unit):
    def within_circle(config):
        return [unit * ((config["x"] - 0.7) ** 2 + (config["y"] - 0.5) ** 2 - 0.05**2), -1]

    found = best(drive(make(SQUARE), lambda c: bowl(c) / unit, 40, within_circle))
    assert found.feasible and bowl(found.parameters) == pytest.approx(0.45**2, abs=0.003)


def test_several_objectives_cover_the_front():
    problem = problems.get("zdt1", dim=4)
    sampler = make(dict.fromkeys(range(4), Real(0, 1)), objectives=2)
    trials = drive(sampler, lambda c: problem.evaluate(np.array([list(c.values())]))[0][0], 50)
    whole_front = 1.1**2 - 1 / 3
    assert hypervolume(np.array([t.values for t in trials]), np.array([1.1, 1.1])) > 0.97 * whole_front


def test_the_wrong_number_of_values_is_refused():
    sampler = make(SQUARE)
    with pytest.raises(UserError, match="2 values"):
        sampler.tell(sampler.ask(0).finish(1, 2))

"""MetaSearch, driven through Tune's Searcher interface without starting Ray."""

import heapq
import itertools
import json
import math
import os
import pickle
import pickletools
import random
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import ray
from hypothesis import given
from hypothesis import strategies as st
from ray import tune
from ray.tune.search import ConcurrencyLimiter, Repeater, Searcher
from scipy import stats

import raymeta
from raymeta import Categorical, Integer, Real, UserError
from raymeta.tune import MetaSearch, panel, vector

PLANE = {"x": tune.uniform(-5, 5), "y": tune.uniform(0, 3)}
IDS = map(str, itertools.count())


def bowl(config):
    return (config["x"] - 1) ** 2 + (config["y"] - 2) ** 2


def started(searcher, space=PLANE, samples=-1, mode="min"):
    assert searcher.set_search_properties("score", mode, space, num_samples=samples)
    return searcher


def drive(searcher, score=bowl, *, at_once=1000, order=None, limit=math.inf):
    """The configs suggested, with up to `at_once` trials running and ending in a random `order`."""
    configs, running = [], []
    while len(configs) < limit or running:
        trial = next(IDS)
        config = searcher.suggest(trial) if len(running) < at_once and len(configs) < limit else None
        if config == Searcher.FINISHED:
            break
        if config is not None:
            configs.append(config)
            running.append((trial, config))
            continue
        assert running, "no trial is running and none is suggested: Tune would hang"
        trial, config = running.pop(order.randrange(len(running)) if order else 0)
        searcher.on_trial_complete(trial_id=trial, result={"score": score(config)}, error=False)
    assert not running
    return configs


def tried_by_minimize(score, bounds, optimizer, **options):
    tried = []
    raymeta.minimize(lambda x: tried.append(x) or score(x), bounds, optimizer, **options)
    return tried


@pytest.mark.parametrize("name", [*raymeta.optimizers.NAMES, "gp"])
def test_every_optimizer_proposes_what_minimize_does(name):
    configs = drive(started(MetaSearch(name, seed=3, asynchronous=False), samples=40))
    expected = tried_by_minimize(
        lambda x: bowl({"x": x[0], "y": x[1]}), [(-5, 5), (0, 3)], name, evaluations=40, seed=3
    )
    assert len(set(map(str, configs))) == 40
    assert [[each["x"], each["y"]] for each in configs] == np.array(expected).tolist()


def test_a_mixed_space_matches_minimize_on_settings():
    def score(config):
        return abs(math.log(config["rate"])) + config["depth"] + (config["kind"] == "a")

    space = {"rate": tune.loguniform(1e-4, 1), "depth": tune.randint(1, 5), "kind": tune.choice(["a", "b"])}
    settings = {"rate": Real(1e-4, 1, log=True), "depth": Integer(1, 4), "kind": Categorical(["a", "b"])}
    configs = drive(started(MetaSearch("de", evaluations=60, seed=1), space), score)
    assert configs == tried_by_minimize(score, settings, "de", evaluations=60, seed=1)


def test_a_vector_matches_minimize_on_its_box():
    bounds = [(-1, 2)] * 6
    configs = drive(started(MetaSearch("lgwo", evaluations=90), {"w": vector(bounds)}), lambda c: max(c["w"]))
    expected = tried_by_minimize(max, bounds, "lgwo", evaluations=90)
    assert [each["w"] for each in configs] == np.array(expected).tolist()


@given(at_once=st.integers(1, 20), order=st.randoms(use_true_random=True))
def test_concurrency_and_finishing_order_change_nothing(at_once, order):
    expected = drive(started(MetaSearch("ahala", evaluations=50)))
    assert drive(started(MetaSearch("ahala", evaluations=50)), at_once=at_once, order=order) == expected


def test_max_is_min_of_the_negative():
    highest = drive(started(MetaSearch("pso", evaluations=50), mode="max"), lambda config: -bowl(config))
    assert highest == drive(started(MetaSearch("pso", evaluations=50)))


def test_its_own_metric_and_mode_serve_when_tune_config_has_none():
    searcher = MetaSearch("pso", evaluations=50, metric="score", mode="min")
    searcher.set_search_properties(None, None, PLANE, num_samples=-1)
    assert drive(searcher) == drive(started(MetaSearch("pso", evaluations=50)))
    with pytest.raises(UserError, match="needs a metric and a mode"):
        MetaSearch().set_search_properties(None, None, PLANE, num_samples=5)


def test_a_users_own_optimizer():
    class Diagonal(raymeta.Optimizer):
        def search(self):
            for step in itertools.count():
                yield np.full((1, self.dim), step / 10)

    assert drive(started(MetaSearch(Diagonal), samples=3)) == [{"x": v, "y": v} for v in (0, 0.1, 0.2)]


@pytest.mark.parametrize(("budget", "population"), [(25, 5), (100, 10), (2000, 30)])
def test_the_population_scales_to_a_small_budget(budget, population):
    searcher = started(MetaSearch("pso"), samples=budget)
    assert len(list(iter(lambda: searcher.suggest(next(IDS)), None))) == population


@pytest.mark.parametrize(
    ("make", "resources", "samples", "pending"),
    [
        (MetaSearch, {"CPU": 16}, 200, "8"),
        (MetaSearch, {"CPU": 16}, 30, "3"),
        (MetaSearch, {"CPU": 64, "GPU": 2}, 200, "1"),
        (MetaSearch, {}, 200, "1"),
        (lambda: MetaSearch("pso"), {"CPU": 16}, 30, "16"),
        (lambda: ConcurrencyLimiter(MetaSearch(), 12), {"CPU": 16}, 30, "12"),
    ],
)
def test_tune_may_start_several_trials_at_once(monkeypatch, make, resources, samples, pending):
    variable = "TUNE_MAX_PENDING_TRIALS_PG"
    monkeypatch.delenv(variable, raising=False)
    monkeypatch.setattr(ray, "is_initialized", lambda: True)
    monkeypatch.setattr(ray, "cluster_resources", lambda: resources)
    searcher = started(make(), samples=samples)
    assert os.environ[variable] == pending
    searcher.suggest("first")
    assert variable not in os.environ

    started(make(), samples=samples)  # and dropped, as when Tune fails before its first trial
    assert variable not in os.environ

    monkeypatch.setenv(variable, "5")
    started(make(), samples=samples).suggest("first")
    assert os.environ[variable] == "5"


def test_a_limiter_and_a_repeater_work_around_it():
    limited = started(ConcurrencyLimiter(MetaSearch("pso", evaluations=50), max_concurrent=2))
    assert [limited.suggest(trial) is None for trial in "abc"] == [False, False, True]
    repeater = started(Repeater(MetaSearch("pso", evaluations=20), repeat=2, set_index=False))
    repeated = drive(repeater, limit=40)  # an older Repeater fails on any searcher's FINISHED
    assert repeated[::2] == repeated[1::2] == drive(started(MetaSearch("pso", evaluations=20)))


@pytest.mark.parametrize(
    "ending",
    [
        {"error": True},
        {"result": None},
        {"result": {"other": 1}},
        {"result": {"score": math.nan}},
        {"result": {"score": None}},
        {"result": {"score": -99}, "error": True},
    ],
)
def test_a_failed_trial_counts_as_worst(ending):
    searcher, configs = started(MetaSearch("de", evaluations=40), mode="max"), []
    while (config := searcher.suggest(trial := next(IDS))) != Searcher.FINISHED:
        configs.append(config)
        searcher.on_trial_complete(
            trial, **(ending if config["x"] > 0 else {"result": {"score": -bowl(config)}})
        )
        searcher.on_trial_complete(trial, result={"score": 1e9})  # a repeat is ignored
    assert configs == drive(
        started(MetaSearch("de", evaluations=40)), lambda c: math.inf if c["x"] > 0 else bowl(c)
    )


@pytest.mark.parametrize("asynchronous", [False, True])
def test_without_any_budget_it_goes_on_in_rounds_from_its_best(asynchronous):
    searcher = started(MetaSearch("pso", asynchronous=asynchronous), samples=sys.maxsize)
    configs = drive(searcher, limit=400, at_once=8)
    assert len(set(map(str, configs))) == 400
    assert min(map(bowl, configs[100:])) < min(map(bowl, configs[:100])) / 10


def test_a_forgotten_num_samples_is_pointed_out():
    with pytest.warns(UserWarning, match="num_samples=-1"):
        started(MetaSearch("pso", evaluations=50), samples=1)


def test_points_to_evaluate_come_first_and_exactly():
    space = {"rate": tune.loguniform(1e-5, 1), "net": {"depth": tune.randint(1, 9)}, "epochs": 3}
    points = [{"rate": 0.001, "net": {"depth": 2}, "epochs": 3}, {"net/depth": 8}]
    first, second, *_ = drive(started(MetaSearch(points_to_evaluate=points), space, 9), lambda c: c["rate"])
    assert first == {"rate": 0.001, "net": {"depth": 2}}
    assert second["net"] == {"depth": 8}


@pytest.mark.parametrize(
    ("point", "message"), [({"x": 9}, "cannot set 'x' to 9"), ({"z": 1}, "no setting 'z'")]
)
def test_a_wrong_starting_point_is_named(point, message):
    with pytest.raises(UserError, match=message):
        started(MetaSearch(points_to_evaluate=[point]), samples=9)


def test_a_planted_panel_is_found():
    names, planted = [f"gene{i}" for i in range(25)], {"gene3", "gene11", "gene20"}

    def score(config):
        return len(planted ^ set(config["genes"]))

    searcher = MetaSearch(points_to_evaluate=[{"genes": ["gene0"]}])
    configs = drive(started(searcher, {"genes": panel(names, 4)}, 600), score, at_once=8)
    assert configs[0] == {"genes": ["gene0"]}
    assert all(1 <= len(each["genes"]) <= 4 for each in configs)
    assert min(map(score, configs)) == 0


@given(ended=st.integers(0, 45), pickled=st.booleans())
def test_a_restore_goes_on_mid_generation(tmp_path_factory, ended, pickled):
    expected = drive(started(MetaSearch("gmvo", evaluations=50, seed=5)))
    first = started(MetaSearch("gmvo", evaluations=50, seed=5))
    before = drive(first, limit=ended)
    running = first.suggest("running")
    if pickled:
        second = pickle.loads(pickle.dumps(first))
    else:
        first.save(file := tmp_path_factory.mktemp("state") / "searcher")
        second = started(MetaSearch("gmvo", evaluations=50, seed=None))
        second.restore(file)
    second.on_trial_complete("running", {"score": bowl(running)})
    assert [*before, running, *drive(second)] == expected


@pytest.mark.parametrize(("seconds", "is_skipped"), [(1.0, True), (0.1, False)])
def test_a_restore_waits_only_while_tune_has_live_trials(tmp_path, monkeypatch, seconds, is_skipped):
    first = started(MetaSearch("pso", evaluations=30, population=2))
    first.suggest("silent")
    first.suggest("reported")
    first.on_trial_result("reported", {"score": 7, "training_iteration": 1})
    first.save(tmp_path / "searcher")
    second = started(MetaSearch("pso", evaluations=30, population=2))
    second.restore(tmp_path / "searcher")

    clock = itertools.count(step=seconds)
    monkeypatch.setattr("raymeta.tune.idle.time", SimpleNamespace(monotonic=lambda: next(clock)))
    assert any(second.suggest(next(IDS)) for _ in range(20)) == is_skipped
    assert [trial.values for trial in second.history] == ([(), (7,)] if is_skipped else [])


def test_a_restore_into_another_space_is_refused(tmp_path):
    first = started(MetaSearch(evaluations=30))
    drive(first, limit=12)
    first.save(tmp_path / "searcher")
    second = started(MetaSearch(evaluations=30), {**PLANE, "x": tune.uniform(0, 1)})
    with pytest.raises(UserError, match="another param_space"):
        second.restore(tmp_path / "searcher")


@pytest.mark.parametrize("name", ["auto", "pso"])
@pytest.mark.parametrize("space", [PLANE, {**PLANE, "x": tune.uniform(0, 9)}], ids=["same", "changed"])
def test_a_new_experiment_extends_a_finished_one(tmp_path, name, space):
    first = started(MetaSearch(name), samples=25)
    before = drive(first, at_once=1)
    first.save(tmp_path / "searcher")
    second = MetaSearch(name)
    second.restore(tmp_path / "searcher")
    after = drive(started(second, space, samples=9), at_once=1)
    assert len(set(map(str, before + after))) == 34
    assert sorted(map(bowl, after))[2] < sorted(map(bowl, before))[12]


def test_a_larger_budget_extends_a_search_by_the_difference(tmp_path):
    first = started(MetaSearch("de", evaluations=20))
    drive(first)
    first.save(tmp_path / "searcher")
    second = MetaSearch("de", evaluations=27)
    second.restore(tmp_path / "searcher")
    assert len(drive(started(second))) == 7


@pytest.mark.parametrize("name", ["auto", "tpe", "ahala"])
def test_an_asynchronous_search_is_restored_exactly(name):
    first = started(MetaSearch(name, asynchronous=True), samples=30)
    drive(first, limit=17, at_once=4, order=random.Random(0))
    running = first.suggest("running")
    second = pickle.loads(pickle.dumps(first))
    for searcher in (first, second):
        searcher.on_trial_complete("running", {"score": bowl(running)})
    assert drive(first, at_once=3) == drive(second, at_once=3)


def test_the_default_is_the_model_and_a_lag_makes_it_repeatable():
    assert drive(started(MetaSearch(), samples=12), at_once=2) == drive(
        started(MetaSearch("gp"), samples=12), at_once=2
    )
    runs = [
        drive(started(MetaSearch(asynchronous=False), samples=24), at_once=count, order=random.Random(0))
        for count in (1, 9)
    ]
    assert runs[0] == runs[1]


def busy_share(searcher, seed, workers=8):
    """On a simulated clock, with the uneven lengths that ASHA gives."""
    started(searcher, {"x": tune.uniform(0, 1)}, 100)
    lengths = np.random.default_rng(seed).choice([1, 4, 16], 100, p=[0.75, 0.19, 0.06])
    running, now, count = [], 0, 0
    while count < 100 or running:
        while count < 100 and len(running) < workers and (config := searcher.suggest(str(count))):
            heapq.heappush(running, (now + lengths[count], count, config["x"]))
            count += 1
        now, trial, value = heapq.heappop(running)
        searcher.on_trial_complete(str(trial), {"score": value})
    return lengths.sum() / now / workers


def test_no_worker_waits_for_a_generation():
    never_waits = busy_share(MetaSearch("random", population=100), 0)
    for searcher in (MetaSearch(), MetaSearch("tpe"), MetaSearch("pso", asynchronous=True)):
        assert busy_share(searcher, 0) == never_waits > 1.5 * busy_share(MetaSearch("pso"), 0)


@pytest.mark.parametrize("name", raymeta.optimizers.NAMES)
def test_every_optimizer_runs_asynchronously(name):
    searcher, configs, running = started(MetaSearch(name, asynchronous=True), samples=40), [], []
    for trial in map(str, range(40)):
        configs.append(searcher.suggest(trial))
        running.append(trial)
        if len(running) == 16:
            searcher.on_trial_complete(
                ended := running.pop(int(trial) % 5), {"score": bowl(configs[int(ended)])}
            )
    assert None not in configs and len(set(map(str, configs))) == 40


def test_a_stragglers_result_still_counts():
    told = []

    class Listening(raymeta.Optimizer):
        def search(self):
            while True:
                points = self.box.sample(self.rng, 4)
                values = yield points
                told.extend(zip(points.tolist(), values.tolist(), strict=True))

    searcher = started(MetaSearch(Listening, asynchronous=True), samples=40)
    slow = searcher.suggest("slow")
    drive(searcher, limit=20, at_once=1)
    assert len(told) >= 16
    searcher.on_trial_complete("slow", {"score": bowl(slow)})
    drive(searcher, at_once=1)
    assert ([slow["x"], slow["y"]], bowl(slow)) in told
    assert all(value == bowl({"x": x, "y": y}) for (x, y), value in told)


GRID = {"depth": tune.randint(2, 10), "leaf": tune.choice([1, 5, 10, 20, 50]), "n": tune.choice([100, 200])}


@pytest.mark.parametrize("asynchronous", [False, True])
@pytest.mark.parametrize("name", ["auto", "pso", "random", "tpe"])
def test_no_config_is_repeated_and_a_finite_space_ends(name, asynchronous):
    searcher = started(MetaSearch(name, asynchronous=asynchronous), GRID, 100)
    configs = drive(searcher, lambda c: abs(c["depth"] - 6) + abs(c["leaf"] - 10), at_once=5)
    assert len(configs) == len(set(map(str, configs))) == 80


def test_a_choice_of_numbers_is_searched_like_a_range():
    def best(sizes):
        runs = (started(MetaSearch("pso", seed=seed), {"a": sizes, "b": sizes}, 36) for seed in range(8))
        return [min(map(distance, drive(searcher, distance))) for searcher in runs]

    def distance(config):
        return abs(config["a"] - 26) + abs(config["b"] - 15)

    shuffled = np.random.default_rng(0).permutation(40).tolist()
    assert np.mean(best(tune.choice(shuffled))) <= np.mean(best(tune.randint(0, 40))) + 0.5


@pytest.mark.parametrize("name", ["auto", "de"])
def test_a_choice_may_hold_ranges(name):
    solver = tune.choice([{"name": "sgd", "momentum": tune.uniform(0, 1)}, {"name": "adam"}])
    start = {"solver": {"name": "sgd", "momentum": 0.25}}

    def score(config):
        return abs(config["solver"].get("momentum", 0) - 0.7)

    configs = drive(
        started(MetaSearch(name, points_to_evaluate=[start]), {"solver": solver}, 30), score, at_once=1
    )
    assert configs[0] == start and configs.count({"solver": {"name": "adam"}}) == 1
    assert min(map(score, configs)) < 0.1


@pytest.mark.parametrize("name", ["auto", "pso"])
def test_each_cell_of_a_grid_gets_its_share_and_its_own_search(name):
    def score(config):
        return abs(config["x"] - config["data"]["centre"])

    space = {"x": tune.uniform(-5, 5), "data": {"centre": tune.grid_search([-3, 3]), "name": "a"}}
    configs = drive(started(MetaSearch(name, points_to_evaluate=[{"x": 0}]), space, 50), score, at_once=2)
    for centre in (-3, 3):
        own = [each for each in configs if each["data"] == {"centre": centre}]
        assert len(own) == 25 and own[0]["x"] == 0 and min(map(score, own)) < 0.5
    with pytest.raises(UserError, match="num_samples counts all trials"):
        started(MetaSearch(name), space, 1)


@pytest.mark.parametrize("name", ["auto", "pso"])
def test_known_results_guide_the_search_and_are_not_run_again(name):
    known = drive(started(MetaSearch("de", seed=9), samples=60))
    rewards = [-bowl(each) for each in known]
    by_list = MetaSearch(name, points_to_evaluate=known, evaluated_rewards=rewards)
    one_by_one = started(MetaSearch(name), samples=9, mode="max")
    for config, reward in zip(known, rewards, strict=True):
        one_by_one.add_evaluated_point(config, reward)
    warm, same, cold = (
        drive(each, lambda config: -bowl(config), at_once=1)
        for each in (
            started(by_list, samples=9, mode="max"),
            one_by_one,
            started(MetaSearch(name), samples=9, mode="max"),
        )
    )
    assert warm == same and len(warm) == 9 and not any(each in known for each in warm)
    assert np.median(list(map(bowl, warm))) < np.median(list(map(bowl, cold)))


def test_a_trial_counts_with_its_last_report_however_it_was_stopped():
    searcher = started(MetaSearch(), samples=9)
    for trial in ("goal", "long", "paused", "raised"):
        searcher.suggest(trial)
        searcher.on_trial_result(trial, {"score": 5, "training_iteration": 1})
    searcher.on_trial_complete("goal", {"score": 0.5, "training_iteration": 2, "done": True})
    searcher.on_trial_complete("long", {"score": 1, "training_iteration": 9, "done": True})
    searcher.on_trial_complete("paused")
    searcher.on_trial_complete("raised", error=True)
    assert [(trial.state, trial.values, trial.fidelity) for trial in searcher.history[:3]] == [
        ("complete", (0.5,), 2),
        ("complete", (1,), 9),
        ("complete", (5,), 1),
    ]
    assert searcher.history[3].state == "failed"


def test_trials_that_meet_a_goal_early_teach_as_much_as_those_that_run_on():
    def tried(steps_of):
        searcher, configs = started(MetaSearch(), samples=20), []
        for trial in map(str, range(20)):
            configs.append(searcher.suggest(trial))
            score = bowl(configs[-1])
            searcher.on_trial_complete(trial, {"score": score, "training_iteration": steps_of(score)})
        return configs

    assert tried(lambda score: 2 if score < 1 else 9) == tried(lambda score: 9)


@pytest.mark.parametrize(("asynchronous", "offered"), [(None, 12), (False, 3)])
def test_a_population_stops_waiting_when_trials_are_paused(asynchronous, offered):
    limited = started(ConcurrencyLimiter(MetaSearch("pso", asynchronous=asynchronous), 1), samples=12)
    configs = []
    for trial in map(str, range(20)):
        if config := limited.suggest(trial):
            configs.append(config)
            assert limited.suggest("beyond the limit") is None
            limited.on_pause(trial)
    assert len(set(map(str, configs))) == len(configs) == offered


def test_a_distribution_that_tune_hid_is_refused_by_name(caplog):
    space = {"x": tune.uniform(0, 1), "net": {"widths": [4, ("__ref_ph", "0a1b")]}}
    searcher = started(MetaSearch(), space, 9)
    searcher.suggest("raises")
    searcher.on_trial_complete("raises", error=True)
    assert "'net/widths/1'" in caplog.text and "raymeta.tune.distribution" in caplog.text
    searcher.suggest("reports")
    with pytest.raises(UserError, match="Cannot search 'net/widths/1'"):
        searcher.on_trial_result("reports", {"score": 1, "config/net/widths": [4, stats.randint(1, 9)]})


@pytest.mark.parametrize("name", ["auto", "nsga2"])
def test_several_objectives_and_a_constraint(name):
    searcher = MetaSearch(name, metric=["loss", "gain"], mode=["min", "max"], constraints="excess")
    searcher.set_search_properties(None, None, {"x": tune.uniform(-5, 5)}, num_samples=36)
    results = []
    for trial in map(str, range(36)):
        x = searcher.suggest(trial)["x"]
        metrics = {"loss": x**2, "gain": -((x - 4) ** 2), "excess": x - 2, "x": x}
        searcher.on_trial_complete(trial, metrics)
        results.append(SimpleNamespace(metrics=metrics, error=None))
    front = [each.metrics["x"] for each in searcher.front(results)]
    assert len(front) > 9 and front == sorted(front) and front[0] > -0.5 and 1.5 < front[-1] <= 2
    with pytest.raises(UserError, match="pso minimises one objective"):
        started(MetaSearch("pso", metric=["a", "b"], mode="min"), samples=9)


def test_cma_es_learns_from_late_results():
    searcher = started(MetaSearch("cma-es", asynchronous=True), samples=300)
    configs = drive(searcher, at_once=16, order=random.Random(0))
    assert np.median(list(map(bowl, configs[-30:]))) < 0.01


@pytest.mark.parametrize(
    ("scope", "mode", "value"), [("last", "min", 0.5), ("best", "min", 0.1), ("best", "max", 0.7)]
)
def test_the_scope_says_which_report_counts(scope, mode, value):
    searcher = started(MetaSearch(scope=scope), samples=5, mode=mode)
    searcher.suggest("a")
    for step, score in enumerate([0.7, 0.1, math.nan], 1):
        searcher.on_trial_result("a", {"score": score, "training_iteration": step})
    searcher = pickle.loads(pickle.dumps(searcher))
    searcher.on_trial_complete("a", {"score": 0.5, "training_iteration": 4, "done": True})
    (trial,) = searcher.history
    assert (trial.value, trial.fidelity, list(trial.curve)) == (value, 4, [1, 2, 3, 4])


def test_the_best_report_is_a_feasible_one_and_survives_divergence():
    searcher = started(MetaSearch(scope="best", constraints="excess"), samples=5)
    searcher.suggest("a")
    searcher.on_trial_result("a", {"score": 0.3, "excess": -1})
    searcher.on_trial_result("a", {"score": 0.1, "excess": 2})
    searcher.on_trial_complete("a", {"score": math.nan, "excess": -1, "done": True})
    assert (searcher.history[0].values, searcher.history[0].constraints) == ((0.3,), (-1,))
    with pytest.raises(UserError, match="no report is the best"):
        started(MetaSearch(metric=["a", "b"], scope="best"), samples=5)


@pytest.mark.parametrize("name", ["auto", "de"])
def test_only_allowed_configs_are_run(name):
    def allowed(config):
        return config["net"]["width"] % config["net"]["heads"] == 0 and config["x"] < config["limit"]

    net = {"width": tune.qrandint(32, 256, 8), "heads": tune.randint(2, 13)}
    space = {"x": tune.uniform(0, 1), "limit": 0.5, "net": net}
    searcher = MetaSearch(name, allowed=allowed, points_to_evaluate=[{"net/heads": 11}])
    configs = drive(started(searcher, space, 20), lambda config: config["x"], at_once=2)
    assert len(configs) == 20 and configs[0]["net"]["heads"] == 11
    assert all(allowed(config | {"limit": 0.5}) for config in configs)


def test_trials_that_a_time_budget_cut_off_run_in_an_extension(tmp_path):
    first = started(MetaSearch())
    drive(first, limit=3)
    cut_off = [first.suggest("pending"), first.suggest("running")]
    first.on_trial_complete("pending")
    first.on_trial_complete("running", {"trial_id": "running"})
    first.save(tmp_path / "searcher")
    second = MetaSearch()
    second.restore(tmp_path / "searcher")
    after = drive(started(second, samples=4))
    assert len(after) == 4 and after[:2] == cut_off
    assert [trial.state for trial in second.history] == ["complete"] * 7


def test_the_state_is_json_from_which_another_sampler_goes_on(tmp_path):
    first = started(MetaSearch(), samples=14)
    before = drive(first, limit=9, at_once=1)
    first.save(file := tmp_path / "searcher")
    state = json.loads(file.read_text())
    for event in state["logs"][0]:
        if event["event"] == "asked":  # as if a sampler that has since changed had proposed it
            event["parameters"]["x"] /= 2
            event["memo"] = "of another release"
    file.write_text(json.dumps(state))

    second = MetaSearch()  # as under Tuner.restore without a param_space
    second.restore(file)
    assert (second.metric, second.mode, len(drive(second))) == ("score", "min", 5)
    assert [trial.parameters["x"] for trial in second.history[:9]] == [each["x"] / 2 for each in before]


def test_a_tuners_pickle_names_nothing_of_ours_but_the_searcher():
    searcher = MetaSearch("de", points_to_evaluate=[{"x": 0, "y": 1}], evaluated_rewards=[1])
    for state in (pickle.dumps(searcher), pickle.dumps(started(searcher))):
        texts = [each for _, each, _ in pickletools.genops(state) if isinstance(each, str)]
        assert [text for text in texts if text.startswith("raymeta.")] == ["raymeta.tune.meta_search"]


def test_a_tuner_of_an_earlier_release_gets_a_message():
    with pytest.raises(UserError, match=r"0\.5\.0 or earlier.*restore_from_dir"):
        pickle.loads(b"craymeta.tune.searcher\nMetaSearch\n.")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (pickle.dumps(None), "is a pickle"),
        (b'{"format": 1, "se', "damaged"),
        (b'{"format": 99}', "later raymeta"),
    ],
)
def test_a_state_that_cannot_be_read_also_stops_the_experiment(tmp_path, content, message):
    (tmp_path / "searcher").write_bytes(content)
    searcher = started(MetaSearch())
    with pytest.raises(UserError, match=message):
        searcher.restore(tmp_path / "searcher")
    with pytest.raises(UserError, match=message):
        searcher.suggest("Tune goes on regardless")


def test_results_for_another_metric_are_not_mixed_in(tmp_path):
    first = started(MetaSearch(), samples=3)
    drive(first)
    first.save(tmp_path / "searcher")
    second = MetaSearch()
    second.restore(tmp_path / "searcher")
    with pytest.raises(UserError, match="must not be mixed"):
        started(second, samples=3, mode="max")


def test_objects_among_the_choices_need_the_param_space_again(tmp_path):
    space = {"unit": Categorical([math.tanh, math.sin]), "x": Real(0, 1)}
    first = started(MetaSearch(), space, 9)
    drive(first, lambda config: config["unit"](config["x"]), limit=4)
    first.save(tmp_path / "searcher")
    without, given = MetaSearch(), started(MetaSearch(), space, 9)
    for searcher in (without, given):
        searcher.restore(tmp_path / "searcher")
    assert given.suggest("a") == first.suggest("a")
    with pytest.raises(UserError, match="Give its param_space"):
        without.suggest("a")

"""MetaSearch, driven through Tune's Searcher interface without starting Ray."""

import itertools
import math
import pickle
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ray import tune
from ray.tune.execution.tune_controller import TuneController, _get_max_pending_trials
from ray.tune.search import ConcurrencyLimiter, Repeater, Searcher
from ray.tune.search.search_generator import SearchGenerator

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


@pytest.mark.parametrize("name", raymeta.optimizers.NAMES)
def test_every_optimizer_proposes_what_minimize_does(name):
    configs = drive(started(MetaSearch(name, seed=3), samples=40))
    expected = tried_by_minimize(
        lambda x: bowl({"x": x[0], "y": x[1]}), [(-5, 5), (0, 3)], name, evaluations=40, seed=3
    )
    assert len(configs) == 40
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
    highest = drive(started(MetaSearch(evaluations=50), mode="max"), lambda config: -bowl(config))
    assert highest == drive(started(MetaSearch(evaluations=50)))


def test_its_own_metric_and_mode_serve_when_tune_config_has_none():
    searcher = MetaSearch(evaluations=50, metric="score", mode="min")
    searcher.set_search_properties(None, None, PLANE, num_samples=-1)
    assert drive(searcher) == drive(started(MetaSearch(evaluations=50)))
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


def test_tune_may_start_a_whole_generation_at_once(monkeypatch):
    monkeypatch.delenv("TUNE_MAX_PENDING_TRIALS_PG", raising=False)
    assert (
        _get_max_pending_trials(SearchGenerator(started(MetaSearch("pso", population=70), samples=700))) >= 70
    )


def test_a_limiter_and_a_repeater_work_around_it():
    limited = started(ConcurrencyLimiter(MetaSearch(evaluations=50), max_concurrent=2))
    assert [limited.suggest(trial) is None for trial in "abc"] == [False, False, True]
    repeated = drive(started(Repeater(MetaSearch(evaluations=20), repeat=2, set_index=False)))
    assert repeated[::2] == repeated[1::2] == drive(started(MetaSearch(evaluations=20)))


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


def test_without_any_budget_it_goes_on_in_rounds_from_its_best():
    configs = drive(started(MetaSearch("pso"), samples=sys.maxsize), limit=400)
    assert len(configs) == 400
    assert configs[100] == min(configs[:100], key=bowl)


def test_a_forgotten_num_samples_is_pointed_out():
    with pytest.warns(UserWarning, match="num_samples=-1"):
        started(MetaSearch(evaluations=50), samples=1)


def test_points_to_evaluate_come_first_and_exactly():
    space = {"rate": tune.loguniform(1e-5, 1), "net": {"depth": tune.randint(1, 9)}, "epochs": 3}
    points = [{"rate": 0.001, "net": {"depth": 2}, "epochs": 3}, {"net/depth": 8}]
    first, second, *_ = drive(started(MetaSearch(points_to_evaluate=points), space, 20), lambda c: c["rate"])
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

    searcher = MetaSearch("de", points_to_evaluate=[{"genes": ["gene0"]}])
    configs = drive(started(searcher, {"genes": panel(names, 4)}, 1500), score)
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


def test_a_restore_does_not_wait_for_trials_that_tune_has_dropped(tmp_path):
    first = started(MetaSearch("pso", evaluations=30))
    lost, ended = first.suggest("lost"), first.suggest("ended")
    first.save(tmp_path / "searcher")
    second = started(MetaSearch("pso", evaluations=30))
    second.restore(tmp_path / "searcher")

    class Experiment(TuneController):
        def __init__(self):
            result = {"score": bowl(ended)}
            self._trials = [
                SimpleNamespace(trial_id="ended", is_finished=lambda: True, last_result=result, status="")
            ]

        def run(self):
            return drive(second)

    again, *rest = Experiment().run()
    assert again == lost
    assert [lost, ended, *rest] == drive(started(MetaSearch("pso", evaluations=30)))


def test_a_restore_into_another_space_is_refused(tmp_path):
    first = started(MetaSearch(evaluations=30))
    drive(first, limit=12)
    first.save(tmp_path / "searcher")
    second = started(MetaSearch(evaluations=30), {**PLANE, "x": tune.uniform(0, 1)})
    second.restore(tmp_path / "searcher")
    with pytest.raises(UserError, match="no longer proposes"):
        second.suggest("next")


def test_a_new_experiment_can_go_on_from_a_saved_searcher(tmp_path):
    first = started(MetaSearch(), samples=20)
    before = drive(first)
    first.save(tmp_path / "searcher")
    second = MetaSearch()
    second.restore(tmp_path / "searcher")
    after = drive(started(second, samples=15))
    assert (len(after), after[0]) == (15, min(before, key=bowl))


def test_the_default_is_the_optimizer_that_the_manual_names():
    assert drive(started(MetaSearch(evaluations=50))) == drive(started(MetaSearch("pso", evaluations=50)))

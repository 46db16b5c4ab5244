"""Methods that update after each trial give what evaluating one by one gives, in larger batches."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raymeta import Optimizer, optimizers, problems
from raymeta.optimizers import draws, moves, turns
from raymeta.optimizers.methods import l_srtde


def finish(optimizer, function):
    """The batches that it asks for."""
    batches = []
    while not optimizer.done:
        batches.append(optimizer.ask())
        optimizer.tell(function(batches[-1]))
    return batches


def errors(spec, name, evaluations, runs):
    problem, found = problems.get(name, dim=10), []
    for seed in range(runs):
        optimizer = optimizers.create(spec, problem.bounds, evaluations=evaluations, seed=seed)
        finish(optimizer, problem)
        found.append(optimizer.best_value)
    return problem.error(found)


def sphere(points):
    return np.square(points - 0.3).sum(axis=-1)


class ImmediateDE(Optimizer):
    def search(self):
        x, f = yield from self.start()
        for three in draws.partners(self.rng, len(x), 3):
            for rows in self.groups(three):
                base, plus, minus = x[three[:, rows]]
                yield from moves.greedy_among(x, f, rows, base + 0.7 * (plus - minus))


@given(seed=st.integers(0, 1000), agents=st.integers(4, 40))
def test_waves_move_the_agents_as_one_by_one(seed, agents):
    ends = []
    for groups in (turns.waves, lambda _: np.arange(agents)[:, None]):
        optimizer = ImmediateDE([(-1, 1)] * 3, evaluations=6 * agents, seed=seed, population=agents)
        optimizer.groups = groups
        ends.append(sorted(np.concatenate(finish(optimizer, sphere)).tolist()))
    assert ends[0] == ends[1]


def test_waves_are_wide():
    three = next(draws.partners(np.random.default_rng(0), 200, 3))
    assert len(list(turns.waves(three))) < 25


@pytest.mark.parametrize("function", [sphere, lambda x: 0 * sphere(x)], ids=["sphere", "all-succeed"])
@given(seed=st.integers(0, 1000), agents=st.integers(4, 40), cursor=st.integers(0, 3))
def test_l_srtde_makes_the_trials_that_it_would_make_one_by_one(function, seed, agents, cursor):
    rng = np.random.default_rng(seed)
    x, top = rng.normal(size=(2, agents, 3))
    f, y, no_bounds = function(x), np.empty(x.shape), np.tile([-np.inf, np.inf], (3, 1))
    trials = l_srtde._draw(agents, f.argsort(), np.full(5, 9.0), 0.2, rng.random())  # all is crossed

    recent, expected, place = x.copy(), [], cursor
    for trial in trials.view(np.recarray):
        parent = recent[trial.parent]
        assert trial.parent != trial.guide and len({trial.guide, trial.first, trial.second}) == 3
        way = top[trial.guide] - parent + recent[trial.first] - top[trial.second]
        expected.append(parent + trial.weight * way)
        if function(expected[-1]) <= function(parent):
            recent[place % agents] = expected[-1]
            place += 1

    generation = turns.take_turns(l_srtde._advance, trials, y, x, f, cursor, top, no_bounds)
    with pytest.raises(StopIteration):
        points = next(generation)
        while True:
            points = generation.send(function(points))
    np.testing.assert_allclose(y, expected, atol=1e-12)
    np.testing.assert_allclose(x, recent, atol=1e-12)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "least"), [("cec2017-f4", 25), ("cec2017-f11", 24)])
def test_l_srtde_solves_as_many_runs_as_its_authors_published(name, least):
    assert (errors("l-srtde", name, 100_000, 25) == 0).sum() >= least


def test_l_srtde_keeps_many_workers_busy():
    problem = problems.get("cec2017-f4", dim=10)
    optimizer = optimizers.create("l-srtde", problem.bounds, evaluations=5000, seed=0)
    sizes = np.array([len(batch) for batch in finish(optimizer, problem)])
    rounds = np.ceil(sizes / 8).sum()  # of eight workers
    assert 5000 / (8 * rounds) > 0.6


def test_run_moves_from_the_best_point_of_the_trial_before():
    """Its median error on CEC2022's first function is 0.18 as published, and 34 with all at once."""
    assert 10 * np.median(errors("run", "cec2022-f1", 10_000, 7)) < np.median(
        errors("run:batch=30", "cec2022-f1", 10_000, 7)
    )


@pytest.mark.parametrize("batch", [1, 8, 30])
def test_run_evaluates_a_batch_of_agents_at_once(batch):
    optimizer = optimizers.create("run", [(-5, 5)] * 3, evaluations=3000, seed=0, batch=batch)
    assert max(map(len, finish(optimizer, sphere)[1:])) == batch
    assert optimizer.spent / optimizer.iterations == pytest.approx(1.7 * 30, rel=0.1)

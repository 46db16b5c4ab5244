"""Shared pieces, and the stages of methods that have several, against plain or outside versions."""

from collections import Counter
from itertools import islice, pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import stats

from raymeta.optimizers import create, draws, moves
from raymeta.optimizers.adam import Adam
from raymeta.optimizers.adaptive import lehmer_mean
from raymeta.optimizers.leaders import Leaders
from raymeta.optimizers.methods import l_shade


def batches(optimizer, function=lambda x: np.square(x - 1).sum(axis=1)):
    while not optimizer.done:
        points = optimizer.ask()
        optimizer.tell(function(points))
        yield points


def test_partners_are_distinct_others_in_every_order_equally_often():
    picks = np.array(list(islice(draws.partners(np.random.default_rng(0), 5, 3), 3000)))
    for agent in range(5):
        counts = Counter(map(tuple, picks[:, :, agent]))
        assert len(counts) == 4 * 3 * 2 and all(len({agent, *triple}) == 4 for triple in counts)
        assert stats.chisquare(list(counts.values())).pvalue > 1e-3


@pytest.mark.parametrize(
    ("draw", "law"),
    [
        (draws.signed, stats.uniform(-1, 2)),
        (draws.coarse_uniform, stats.uniform()),
        (draws.cauchy, stats.cauchy()),
    ],
)
def test_draws_follow_their_laws(draw, law):
    assert stats.kstest(draw(np.random.default_rng(0), (101, 99)).ravel(), law.cdf).pvalue > 1e-3


@given(arrays(float, (2, 3, 4)), arrays(bool, (3, 4)))
def test_pick_is_where(pair, mask):
    np.testing.assert_array_equal(moves.pick(mask, *pair), np.where(mask, *pair))


@given(arrays(float, (4, 7), elements=st.sampled_from([*range(12), np.inf])))
def test_leaders_match_taking_the_agents_in_turn(rounds):
    x = np.arange(7.0)[:, None]
    leaders = Leaders(x, rounds[0], 3)
    held, holders = leaders.values.tolist(), leaders.points.ravel().tolist()
    for f in rounds[1:]:
        leaders.update(x, f)
        for agent, value in enumerate(f):
            for rank in range(3):
                if value < held[rank] and all(value > above for above in held[:rank]):
                    held[rank], holders[rank] = value, agent
        assert (leaders.values.tolist(), leaders.points.ravel().tolist()) == (held, holders)


def test_adam_matches_torch():
    import torch

    point = torch.zeros(3, dtype=torch.float64, requires_grad=True)
    reference, adam, ours = torch.optim.Adam([point], lr=0.01), Adam(3), np.zeros(3)
    for gradient in np.random.default_rng(0).normal(size=(20, 3)):
        point.grad = torch.from_numpy(gradient)
        reference.step()
        ours += adam.step(gradient, 0.01)
    np.testing.assert_allclose(ours, point.detach(), rtol=1e-9)


def test_lehmer_mean():
    before, after = np.array([4.0, 2.0, 1.0]), np.array([1.0, 1.0, 5.0])
    assert lehmer_mean(np.array([0.2, 0.8, 0.5]), before, after, undefined=9) == pytest.approx(0.76 / 1.4)
    assert lehmer_mean(np.zeros(3), before, after, undefined=9) == 9


def test_ahala_climbs_after_the_first_and_eleventh_iteration_without_moving_agents():
    optimizer = create("ahala", [(-100, 100)] * 4, evaluations=5 + 12 * 5 + 20, seed=0, population=5)
    sizes, best, agents = [], None, None
    for points in batches(optimizer):
        sizes.append(len(points))
        if len(points) == 1:
            assert 0 < np.abs(points - best).max() <= 0.01
            assert np.array_equal(agents, optimizer.positions)
        best, agents = optimizer.best_point, optimizer.positions
    assert sizes == [5, 5, *[1] * 10, *[5] * 10, *[1] * 10, 5]


def test_ahala_redraws_about_half_of_the_violations_that_ala_clips():
    def on_bounds(name):
        optimizer = create(name, [(100, 200)] * 10, evaluations=10**5, seed=0, population=3000)
        return np.isin(list(islice(batches(optimizer), 2))[1], (100, 200)).mean()

    assert on_bounds("ahala") / on_bounds("ala") == pytest.approx(0.5, abs=0.07)


def test_bpso_sets_a_bit_with_the_sigmoid_of_its_velocity():
    x0 = np.array([np.tile([7.0, -2.0], 10_000), np.tile([-2.0, 7.0], 10_000)])
    optimizer = create("bpso", [(-2, 7)] * 20_000, evaluations=100, seed=0, population=2, x0=x0)
    best, follower = list(islice(batches(optimizer, lambda x: np.arange(2)), 2))[1]
    towards = (np.log1p(np.exp(2)) - np.log(2)) / 2  # the mean of sigmoid(2U)
    assert set(follower) == {-2, 7}
    assert np.mean(best == x0[0]) == pytest.approx(0.5, abs=0.015)
    assert np.mean(follower == x0[0]) == pytest.approx(towards, abs=0.015)


def test_lgwo_stages():
    low, high, count = -1e6, 1e6 + 3, 10
    x0 = np.random.default_rng(0).uniform(-1, 1, (count, 3))
    evaluations = 30 * (8.5 * count + 2)  # the paper's 30 iterations
    optimizer = create(
        "lgwo:full_surveys=true:population=10", [(low, high)] * 3, evaluations=evaluations, seed=0, x0=x0
    )
    optimizer.ask()
    optimizer.tell(np.arange(count))
    away, opposite, pairs, survey = islice(batches(optimizer, lambda x: np.full(len(x), 99.0)), 4)
    b, w = x0[0], 28 / 30 * (1.5 - 1.4 * 2 / np.pi * np.arctan(1 + 0.01 * 30 * count / evaluations)) ** 2
    s = (low + high - opposite[0, 0]) / b[0]
    assert w == pytest.approx(0.597, abs=0.003)
    np.testing.assert_allclose(opposite[0], low + high - s * b)
    np.testing.assert_allclose(away[0], b + w * s * (b - survey[-1]))
    np.testing.assert_allclose(pairs, np.concatenate([survey + s * (b - survey), w * survey]))


def test_lgwo_owes_its_precision_to_the_origin():
    def best(optimum):
        optimizer = create("lgwo", [(-100, 100)] * 10, evaluations=10_000, seed=0)
        list(batches(optimizer, lambda x: np.square(x - optimum).sum(axis=1)))
        return optimizer.best_value

    assert best(0) < 1e-60 and best(np.linspace(-60, 50, 10)) > 1e-3


def test_hgdbo_takes_turns():
    optimizer = create("hgdbo:mutations=0:population=8", [(0, 1)] * 6, evaluations=8 * 21, seed=0)
    inherited, parents = [], np.empty(0)
    for points in batches(optimizer):
        inherited.append(np.isin(points, parents).all())
        parents = optimizer.positions
    assert inherited[1:] == ([False] * 5 + [True] * 5) * 2


@pytest.mark.parametrize(("name", "first"), [("l-shade", 90), ("l-srtde", 100)])
def test_the_population_falls_linearly_to_four(name, first):
    optimizer, by_generation = create(name, [(-5, 5)] * 5, evaluations=5000, seed=0), Counter()
    optimizer.tell(np.arange(len(optimizer.ask())))
    generation = 0
    for points in batches(optimizer):
        by_generation[generation] += len(points)
        generation = optimizer.iterations
    sizes = [first, *by_generation.values()]
    spent = np.cumsum(sizes)
    assert sizes[:2] == [first, first]
    assert sizes[2:-1] == [round(first - (first - 4) * each / 5000) for each in spent[1:-2]]


@pytest.mark.parametrize("name", ["l-shade", "l-srtde", "cma-es"])
def test_the_references_solve_a_rotated_ellipsoid(name):
    rotation = stats.ortho_group.rvs(5, random_state=0)
    optimizer = create(name, [(-100, 100)] * 5, evaluations=20_000 if name != "cma-es" else 3000, seed=0)
    list(batches(optimizer, lambda x: np.square((x - 37) @ rotation) @ np.logspace(0, 6, 5)))
    assert optimizer.best_value < 1e-8


def test_csa_adam_steps_from_the_best_agent_with_the_given_gradient():
    asked_at = []

    def gradient(point):
        asked_at.append(point)
        return 2 * (point - 1)

    optimizer = create("csa-adam:population=5", [(-5, 5)] * 3, evaluations=100, seed=0, gradient=gradient)
    *earlier, stepped = islice(batches(optimizer), 4)
    seen = np.concatenate(earlier)
    best = seen[np.square(seen - 1).sum(axis=1).argmin()]
    np.testing.assert_array_equal(asked_at, [best])
    np.testing.assert_allclose(stepped[0], best - 0.001 * np.sign(best - 1))


def test_csa_adam_pays_for_a_difference_without_a_gradient():
    optimizer = create("csa-adam:population=5", [(-5, 5)] * 3, evaluations=31, seed=0)
    assert [len(points) for points in batches(optimizer)] == [5, *[5, 5, 2, 1] * 2]


def test_bas_adam_feels_on_both_sides_with_shrinking_antennae():
    optimizer = create("bas-adam", [(-5, 5)] * 3, evaluations=301, seed=0, x0=[0, 0, 0])
    steps = list(batches(optimizer))
    for index, (point, antennae) in enumerate(islice(pairwise(steps), 0, None, 2)):
        np.testing.assert_allclose(antennae.mean(axis=0), point[0], atol=1e-12)
        assert np.linalg.norm(antennae[0] - point) == pytest.approx(1e-4 ** ((1 + 3 * index) / 301))


def test_l_shade_relearns_a_crossover_rate_that_fell_to_zero():
    x, f, memory = np.zeros((2, 3)), np.ones(2), np.full((2, 1), 0.5)
    for value, rate, learnt in ((0.5, 0.0, -np.inf), (0.25, 0.75, 0.75)):
        settings = np.array([[0.5, 0.5], [rate, rate]])
        l_shade._select(x, f, x + 1, np.full(2, value), settings, memory, 0, np.empty((0, 3)), 0, 0.5)
        assert memory[1, 0] == learnt


def test_hill_climbing_moves_to_the_best_of_its_neighbors():
    optimizer = create("hill-climbing:neighbors=8", [(-5, 5)] * 3, evaluations=801, seed=0)
    assert [len(points) for points in batches(optimizer, lambda x: (x * x).sum(axis=1))] == [1] + [8] * 100
    assert optimizer.best_value < 1e-4


def test_cma_es_learns_a_diagonal_in_many_dimensions_and_restarts_when_done():
    optimizer = create("cma-es", [(-5, 5)] * 201, evaluations=40_000, seed=0)
    list(batches(optimizer, lambda x: np.square(x - 1) @ np.logspace(0, 4, 201)))
    assert optimizer.best_value < 1e-6
    sizes = map(len, batches(create("cma-es", [(-5, 5)] * 2, evaluations=4000, seed=0)))
    assert list(dict.fromkeys(sizes))[:3] == [6, 12, 24]

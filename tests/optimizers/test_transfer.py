import math

import numpy as np
import pytest

from raymeta import Optimizer, PanelSelector, UserError, optimizers

CHANCES = {  # at 1
    "s1": 0.880797,
    "s2": 0.731059,
    "s3": 0.622459,
    "s4": 0.582570,
    "v1": math.erf(math.sqrt(math.pi) / 2),
    "v2": 0.761594,
    "v3": 0.707107,
    "v4": 0.639093,
}


class Steady(Optimizer):
    """Its agents lie at the lower bound, and all move to one place."""

    def search(self):
        x, _ = yield from self.start(np.zeros((1, self.dim)))
        yield x + self.to


@pytest.mark.parametrize("name", CHANCES)
def test_a_bit_is_set_or_flipped_with_the_functions_chance(name):
    optimizer = Steady([(0, 8)] * 40_000, evaluations=2, seed=0, transfer=name)
    optimizer.to = 5 if name.startswith("s") else 4  # 1 on [-4, 4]; a step of 1 on [-1, 1]
    assert not optimizer.ask().any()
    optimizer.tell([1])
    assert (optimizer.ask() == 8).mean() == pytest.approx(CHANCES[name], abs=0.008)


@pytest.mark.parametrize("transfer", ["s2", "v2"])
@pytest.mark.parametrize("name", [each for each in optimizers.NAMES if each not in ("bpso", "tpe")])
def test_every_method_proposes_corners_only(name, transfer):
    optimizer = optimizers.create(f"{name}:transfer={transfer}", [(-1, 3)] * 6, evaluations=150, seed=0)
    while not optimizer.done:
        points = optimizer.ask()
        assert np.isin(points, [-1, 3]).all()
        optimizer.tell(points.sum(axis=1))


@pytest.mark.parametrize("spec", ["gwo:transfer=x9", "bpso:transfer=v1"])
def test_an_unknown_or_needless_transfer_is_refused(spec):
    with pytest.raises(UserError, match="transfer"):
        optimizers.resolve(spec)


@pytest.mark.parametrize("options", [{"filter": None, "optimizer": "de:transfer=v2"}, {"pool": 9}])
def test_a_users_fitness_sees_its_own_columns_and_is_minimised_as_it_is(options):
    rng = np.random.default_rng(0)
    X, y, wanted = rng.normal(size=(40, 14)), np.array(["a", "b"] * 20), np.isin(np.arange(14), [3, 11])
    X[:, wanted] += 3 * (y == "a")[:, None]

    def mismatches(values, labels, mask, groups, offset):
        assert np.array_equal(values, X) and list(labels) == list(y) and len(groups) == 40
        return offset + (mask != wanted).sum()

    selector = PanelSelector(
        None, fitness=mismatches, fitness_params={"offset": 2}, evaluations=900, random_state=0, **options
    )
    assert list(selector.fit(X, y, np.arange(40) // 2).panel_) == [3, 11]
    assert selector.history_["best"][-1] == 2
    with pytest.raises(UserError, match=r"fitness\(X, y, mask"):
        PanelSelector(fitness=lambda mask: 0).fit(X, y)

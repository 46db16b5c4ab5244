"""The search for a recipe, on planted answers, and its pieces against outside values."""

import numpy as np
import pytest
from scipy.stats import ttest_rel
from sklearn.metrics import roc_auc_score

from raymeta import Method
from raymeta.engine.plan import Shared
from raymeta.engine.runner import run_plan
from raymeta.procedure import evidence
from raymeta.procedure.folds import OuterFold, StudyData, Validation
from raymeta.procedure.learning import learn
from raymeta.studies.fit.permutations import shuffled
from raymeta.targets.classes import Classes

TWO = Classes(["a", "b"], 1)


def one_fold(values, y, training, **options):
    """What a method learns from the first rows, and its AUC on the others."""
    data = StudyData(values.astype(np.float32), y, np.arange(len(y)))
    fold = OuterFold.of("fold", np.arange(len(y)) >= training, data, TWO, 0)
    method = Method(**{"max_features": 7, "evaluations": 3} | options)
    learned = run_plan(learn({"ours": method}, TWO, Shared(data), fold))["ours"]
    return learned, roc_auc_score(y[training:], learned.predictions[:, 1])


@pytest.mark.slow
def test_a_skewed_marker_gives_a_small_panel():
    rng = np.random.default_rng(0)
    y, values = np.arange(1150) % 2, rng.normal(size=(1150, 100))
    values[:, 17] = np.exp(4 * (values[:, 17] + 2.3 * y))
    learned, auc = one_fold(values, y, 150)
    assert learned.recipe.scale == "robust" and learned.panel[0] == 17 and len(learned.panel) <= 3
    assert auc > roc_auc_score(y[150:], values[150:, 17]) - 0.03


@pytest.mark.slow
def test_features_that_only_matter_together_are_found():
    values = np.random.default_rng(0).normal(size=(900, 200))
    learned, auc = one_fold(values, 1 * (values[:, 5] * values[:, 150] > 0), 300)
    assert learned.recipe.route == "joint" and learned.recipe.model != "linear"
    assert sorted(learned.panel) == [5, 150] and auc > 0.95


def test_a_named_filter_and_model_are_obeyed():
    rng = np.random.default_rng(0)
    y, values = np.arange(200) % 2, rng.normal(size=(200, 40))
    values[:, 0] += 5 * y
    values[:, 10:17] *= 10
    learned, _ = one_fold(values, y, 100, filter="variance", selector={"evaluations": 0}, model="knn")
    assert learned.recipe == ("standard", "search", 7, "knn")
    assert sorted(learned.panel) == list(range(10, 17))


def test_the_default_is_left_only_on_evidence():
    rng = np.random.default_rng(0)
    default, noise, groups = rng.random(60), rng.normal(size=60), np.arange(60)
    lucky, better = default + noise - noise.mean() - 0.1, default + noise / 10 - 0.06
    assert lucky.mean() < better.mean() < default.mean()
    assert evidence.lead(lucky, default, groups) == pytest.approx(
        ttest_rel(default, lucky).statistic, rel=0.02
    )
    assert evidence.default_unless_beaten({"default": default, "lucky": lucky}, groups, 2) == "default"
    assert evidence.default_unless_beaten({"default": default, "lucky": lucky, "b": better}, groups, 2) == "b"
    copied = [np.repeat(each, 9) for each in (lucky, default, groups)]
    assert evidence.lead(*copied) == pytest.approx(evidence.lead(lucky, default, groups))


@pytest.mark.parametrize(("rows", "guessing", "size"), [(40, 1, 20), (4000, 1, 5), (4000, 0.52, 20)])
def test_a_smaller_panel_must_be_shown_to_be_no_worse(rows, guessing, size):
    rng = np.random.default_rng(0)
    whole, noise = rng.random(rows), 0.3 * rng.normal(size=rows)
    losses = {1: whole + noise + 0.2, 5: whole + noise - noise.mean(), 20: whole}
    assert evidence.smallest_noninferior(losses, np.arange(rows), TWO.size_rule, guessing) == size


def test_sizes_are_judged_on_more_rows_than_the_inner_sample(monkeypatch):
    monkeypatch.setattr("raymeta.procedure.folds.TUNING_ROWS", 100)
    data = StudyData(np.zeros((600, 1), np.float32), np.arange(600) % 2, np.arange(600) // 3)
    fold = OuterFold.of("fold", np.arange(600) >= 510, data, TWO, 0)
    for inner, fuller in zip(fold.inner, fold.sizing_splits(data, TWO), strict=True):
        assert len(inner.train) < 100 and sorted([*fuller.train, *inner.valid]) == list(range(510))
        assert not set(data.groups[fuller.train]) & set(data.groups[fuller.valid])


@pytest.mark.parametrize("seed", range(5))
def test_a_shuffle_keeps_what_patients_and_batches_have_in_common(seed):
    rng = np.random.default_rng(seed)
    groups = rng.permutation(np.repeat(np.arange(40), rng.integers(1, 4, 40)))
    constant = shuffled(groups * 1.0, groups, groups % 2, seed)
    assert len(set(zip(groups, constant, strict=True))) == len(set(constant)) == 40
    assert (constant % 2 == groups % 2).all() and (constant != groups).mean() > 0.7

    pairs, tissue = np.arange(80) % 40, np.arange(80) // 40
    swapped = shuffled(tissue, pairs, np.zeros(80), seed)
    assert (np.bincount(pairs, swapped) == 1).all() and 0.2 < (swapped == tissue).mean() < 0.8


@pytest.mark.parametrize(
    ("gain", "cap", "kept", "size"), [(0, 20, 0, 14), (0.1, 20, 0, 20), (0, 10, 0, 10), (0, 20, 6, 20)]
)
def test_the_last_features_of_a_large_cap_must_earn_their_place(gain, cap, kept, size):
    rng = np.random.default_rng(0)
    usual, noise = rng.random(100), 0.3 * rng.normal(size=100)
    losses = {7: usual + 0.3, 10: usual + 0.15, 14: usual, 20: usual + noise - noise.mean() - gain}
    losses = {each: losses[each] for each in losses if each <= cap}
    assert evidence.choose_size(losses, np.arange(100), TWO.size_rule, 1, kept) == size


def test_telling_the_site_earns_a_model_nothing_on_the_inner_folds():
    rng = np.random.default_rng(0)
    site = np.arange(400) % 2
    chances = np.where(site, 0.85, 0.15)
    y, raw = 1 * (rng.random(400) < chances), np.column_stack([1 - chances, chances])
    pooled, blind = (Validation(y, np.arange(400), batch).losses(TWO, raw).mean() for batch in (None, site))
    assert pooled < 0.3 and blind == pytest.approx(TWO.null_loss(y))


def test_a_small_panel_takes_a_second_signal_before_a_third_echo_of_the_first():
    rng = np.random.default_rng(0)
    y, values = np.arange(1400) % 2, rng.normal(size=(1400, 40))
    values[:, :6] = (values[:, 0] + 1.6 * y)[:, None] + values[:, 6:12] / 4
    values[:, 20] += 1.3 * y
    learned, auc = one_fold(values, y, 380, max_features=3, model="linear")
    assert learned.recipe.route == "ridge" and 20 in learned.panel and auc > 0.9

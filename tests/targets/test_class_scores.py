import json
from typing import NamedTuple

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import softmax
from scipy.stats import binomtest
from sklearn import metrics

from raymeta.analysis.intervals import Sampling
from raymeta.analysis.metrics import AVERAGES, METRICS
from raymeta.targets.class_scores import ClassScorer


class Predictions(NamedTuple):
    probabilities: np.ndarray  # (repeats, rows, classes)
    predicted: np.ndarray  # (repeats, rows)


def guesses(labels, classes, strength, rng, repeats=1):
    logits = rng.normal(size=(repeats, len(labels), classes)) + strength * np.eye(classes)[labels]
    probabilities = softmax(logits.round(1), axis=-1)  # rounded, so that there are ties
    return Predictions(probabilities, probabilities.argmax(axis=-1))


def summary_of(labels, models, folds="five", patients=None, positive=None, sites=None):
    classes = next(iter(models.values())).probabilities.shape[-1]
    rows = np.arange(len(labels))
    folds = rows[None] % 5 if isinstance(folds, str) else folds
    patients = rows if patients is None else patients
    names, sampling = [f"c{code}" for code in range(classes)], Sampling.of(patients, folds, sites=sites)
    scorer = ClassScorer(labels, sampling, names, positive if classes == 2 else None)
    return scorer.summarize({name: np.dstack(each) for name, each in models.items()})


def binary_reference(truth, called, probability, folds):
    specificity = metrics.recall_score(~truth, ~called)
    return {
        "accuracy": metrics.accuracy_score(truth, called),
        "balanced_accuracy": metrics.balanced_accuracy_score(truth, called),
        "precision": metrics.precision_score(truth, called),
        "sensitivity": metrics.recall_score(truth, called),
        "specificity": specificity,
        "false_positive_rate": 1 - specificity,
        "f1": metrics.f1_score(truth, called),
        "mcc": metrics.matthews_corrcoef(truth, called),
        "auc": np.mean(
            [metrics.roc_auc_score(truth[folds == k], probability[folds == k]) for k in set(folds)]
        ),
        "brier": metrics.brier_score_loss(truth, probability),
    }


def means(entries, prefix=""):
    return {metric: entries[prefix + metric]["mean"] for metric in METRICS}


@pytest.mark.parametrize("cohort", [False, True])
def test_every_metric_of_three_classes_matches_scikit_learn(cohort):
    rng = np.random.default_rng(0)
    labels = rng.choice(3, 300, p=[0.6, 0.25, 0.15])
    model = guesses(labels, 3, 1.2, rng)
    folds = np.arange(300) % (1 if cohort else 5)
    summary = summary_of(labels, {"raymeta": model}, None if cohort else folds[None])
    scores, predicted, probabilities = (
        summary["scores"]["raymeta"],
        model.predicted[0],
        model.probabilities[0],
    )
    truth, called = (np.eye(3, dtype=bool)[codes] for codes in (labels, predicted))

    each = [binary_reference(truth[:, k], called[:, k], probabilities[:, k], folds) for k in range(3)]
    for code, expected in enumerate(each):
        assert means(summary["per_class"]["raymeta"][f"c{code}"]) == pytest.approx(expected)
    for average, weights in (("macro", None), ("weighted", np.bincount(labels))):
        expected = {name: np.average([one[name] for one in each], weights=weights) for name in METRICS}
        assert means(scores, f"{average}_") == pytest.approx(expected)
    pooled = binary_reference(truth.ravel(), called.ravel(), probabilities.ravel(), np.repeat(folds, 3))
    assert means(scores, "micro_") == pytest.approx(pooled)
    for average in AVERAGES:
        assert scores[f"{average}_f1"]["mean"] == pytest.approx(
            metrics.f1_score(labels, predicted, average=average)
        )
    assert means(scores) == pytest.approx(
        means(scores, "macro_")
        | {
            "accuracy": metrics.accuracy_score(labels, predicted),
            "balanced_accuracy": metrics.balanced_accuracy_score(labels, predicted),
            "mcc": metrics.matthews_corrcoef(labels, predicted),
        }
    )


@pytest.mark.parametrize("positive", [0, 1])
def test_plain_names_mean_the_positive_class_and_repeats_are_averaged(positive):
    rng = np.random.default_rng(1)
    labels = rng.choice(2, 120, p=[0.7, 0.3])
    model = guesses(labels, 2, 1.0, rng, repeats=2)
    folds = np.array([rng.permutation(120) % 4 for _ in range(2)])
    scores = summary_of(labels, {"raymeta": model}, folds, positive=positive)["scores"]["raymeta"]
    each = [
        binary_reference(labels == positive, predicted == positive, probabilities[:, positive], parts)
        for probabilities, predicted, parts in zip(*model, folds, strict=True)
    ]
    assert means(scores) == pytest.approx({name: (each[0][name] + each[1][name]) / 2 for name in METRICS})


def test_auc_is_averaged_over_folds_so_a_shift_between_them_costs_nothing():
    labels, folds = np.tile([0, 1], 20), np.repeat(np.arange(5), 8)
    chance = 0.1 + 0.15 * folds + 0.05 * labels
    model = Predictions(np.stack([1 - chance, chance], axis=-1)[None], labels[None])
    assert (
        summary_of(labels, {"raymeta": model}, folds[None], positive=1)["scores"]["raymeta"]["auc"]["mean"]
        == 1
    )


def test_a_perfect_score_gets_wilsons_interval_for_the_patients_not_the_rows():
    labels = np.repeat(np.tile([0, 1], 15), 4)
    patients = np.arange(120) // 4
    model = Predictions(np.eye(2)[labels][None], labels[None])
    scores = summary_of(labels, {"raymeta": model}, patients[None] % 5, patients, positive=1)["scores"][
        "raymeta"
    ]
    for metric, count in (("accuracy", 30), ("balanced_accuracy", 30), ("sensitivity", 15)):
        expected = binomtest(count, count).proportion_ci(method="wilson").low
        assert scores[metric] == pytest.approx({"mean": 1, "low": expected, "high": 1})
    assert scores["auc"] == pytest.approx(scores["balanced_accuracy"])  # Newcombe's bound for a perfect AUC


def test_a_cohorts_auc_gets_delongs_variance():
    rng = np.random.default_rng(4)
    labels = rng.choice(2, 3000, p=[0.7, 0.3])
    model = guesses(labels, 2, 0.7, rng)
    cases, controls = (model.probabilities[0, labels == code, 1] for code in (1, 0))
    wins = (1 + np.sign(cases[:, None] - controls)) / 2
    variance = wins.mean(axis=1).var(ddof=1) / len(cases) + wins.mean(axis=0).var(ddof=1) / len(controls)
    auc = summary_of(labels, {"raymeta": model}, None, positive=1)["scores"]["raymeta"]["auc"]
    assert (auc["high"] - auc["low"]) / 2 == pytest.approx(1.96 * np.sqrt(variance), rel=0.01)


@pytest.mark.parametrize("metric", [name for name in METRICS if name != "auc"])
def test_a_rows_influence_is_what_leaving_it_out_takes_away(metric):
    rng = np.random.default_rng(5)
    labels = rng.choice(3, 900, p=[0.5, 0.3, 0.2])
    predictions = np.dstack(guesses(labels, 3, 1.0, rng))

    def estimate(rows):
        return ClassScorer(labels[rows], Sampling.of(rows), "abc").estimate(metric, predictions[:, rows])

    whole = estimate(np.arange(900))
    lost = [whole.value - estimate(np.delete(np.arange(900), row)).value for row in range(12)]
    np.testing.assert_allclose(whole.influence[:12], lost, rtol=0.02, atol=3e-6)


def test_neither_copies_of_the_rows_nor_of_the_repeats_narrow_an_interval():
    rng = np.random.default_rng(6)
    labels, rows = rng.choice(2, 80), np.arange(80)
    models = {name: guesses(labels, 2, 1.0, rng) for name in ("raymeta", "logistic")}

    def widths(summary):
        entries = [*summary["scores"]["raymeta"].values(), summary["comparisons"]["logistic"]]
        return np.array([each["high"] - each["low"] for each in entries])

    once, copies = widths(summary_of(labels, models)), np.tile(rows, 4)
    copied = {name: Predictions(*(part[:, copies] for part in each)) for name, each in models.items()}
    repeated = {name: Predictions(*(part[[0, 0]] for part in each)) for name, each in models.items()}
    assert (widths(summary_of(labels[copies], copied, copies[None] % 5, copies)) >= once - 1e-9).all()
    assert (widths(summary_of(labels, repeated, np.tile(rows % 5, (2, 1)))) >= once - 1e-9).all()


def test_held_out_sites_are_scored_one_by_one():
    """The model calls by the site alone. Pooled, its balanced accuracy would be 0.83."""
    sites = np.repeat([0, 1, 2], [50, 50, 20])
    labels = np.concatenate([np.arange(50) < 10, np.arange(50) < 40, np.ones(20)]).astype(int)
    called = 1 * (sites > 0)
    models = {
        name: Predictions(np.eye(2)[each][None], each[None])
        for name, each in (("raymeta", called), ("majority", 0 * called))
    }
    summary = summary_of(labels, models, sites[None], positive=1, sites=sites)
    assert metrics.balanced_accuracy_score(labels, called) > 0.8
    for metric, chance in (("balanced_accuracy", 0.5), ("auc", 0.5), ("mcc", 0), ("macro_sensitivity", 0.5)):
        assert summary["scores"]["raymeta"][metric]["mean"] == pytest.approx(chance)
    assert summary["within_sites"] and "not clearly better than guessing" in summary["verdict"]


def test_sites_that_each_hold_one_class_are_the_units():
    sites = np.repeat(np.arange(6), 50)
    labels, called = sites % 2, 1 * np.isin(sites, [0, 1, 3, 5])
    model = Predictions(np.eye(2)[called][None], called[None])
    score = summary_of(labels, {"raymeta": model}, sites[None], sites=sites)["scores"]["raymeta"]
    assert score["balanced_accuracy"]["mean"] == pytest.approx(5 / 6)
    assert score["balanced_accuracy"]["low"] < 0.5  # five sites of six are little evidence


@given(st.integers(0, 10**6), st.integers(2, 5), st.integers(10, 40), st.sampled_from([2, 5, 10, None]))
def test_intervals_stay_in_range_and_cover_wilsons_on_awkward_data(seed, classes, rows, folds):
    rng = np.random.default_rng(seed)
    labels = np.concatenate(
        [np.arange(classes), rng.choice(classes, rows - classes, p=rng.dirichlet([0.4] * classes))]
    )
    patients = rng.permutation(rows) // 2
    models = {
        "raymeta": guesses(labels, classes, rng.uniform(-2, 6), rng),
        "majority": guesses(labels, classes, 0, rng),
    }
    summary = summary_of(labels, models, folds and patients[None] % folds, patients, positive=1)
    json.dumps(summary, allow_nan=False)
    for entries in (summary["scores"]["raymeta"], *summary["per_class"]["raymeta"].values()):
        for name, entry in entries.items():
            assert -("mcc" in name) <= entry["low"] <= entry["mean"] <= entry["high"] <= 1
            assert entry["high"] - entry["low"] > 0.01
    accuracy, count = summary["scores"]["raymeta"]["accuracy"], len(set(patients))
    share = accuracy["mean"]
    roots = np.roots([1 + 1.959964**2 / count, -2 * share - 1.959964**2 / count, share**2])
    assert accuracy["low"] <= roots.min() + 1e-6 and accuracy["high"] >= roots.max() - 1e-6


def test_a_cohort_without_a_class_scores_what_it_can():
    labels = np.ones(20, dtype=int)
    predicted = 1 * (np.arange(20) >= 5)
    summary = summary_of(
        labels, {"raymeta": Predictions(np.eye(2)[predicted][None], predicted[None])}, None, positive=1
    )
    scores = summary["scores"]["raymeta"]
    assert scores["sensitivity"]["mean"] == scores["balanced_accuracy"]["mean"] == 0.75
    assert scores["specificity"] == scores["auc"] == {"mean": None, "low": None, "high": None}
    assert "no sample of 'c0'" in summary["verdict"]


@pytest.mark.parametrize(
    ("strengths", "outcome", "words"),
    [
        ((3, 0.5), "better", "raymeta beats every baseline"),
        ((0.5, 3), "worse", "the baseline logistic (0.9"),
        ((1, 1), "no clear difference", "no clear difference from logistic"),
    ],
)
def test_the_verdict_follows_the_paired_difference(strengths, outcome, words):
    rng = np.random.default_rng(2)
    labels = np.tile([0, 1], 300)
    models = {
        name: guesses(labels, 2, each, rng)
        for name, each in zip(("raymeta", "logistic"), strengths, strict=True)
    }
    summary = summary_of(labels, models, positive=1)
    first, second = (summary["scores"][name]["balanced_accuracy"]["mean"] for name in models)
    assert summary["comparisons"]["logistic"]["mean"] == pytest.approx(first - second)
    assert summary["comparisons"]["logistic"]["outcome"] == outcome
    assert words in summary["verdict"]


def test_one_more_patient_in_every_fold_is_no_clear_win():
    labels = np.tile([0, 1], 25)
    other = np.where(np.arange(50) < 5, 1 - labels, labels)
    models = {
        name: Predictions(np.eye(2)[each][None], each[None])
        for name, each in (("raymeta", labels), ("logistic", other))
    }
    assert summary_of(labels, models)["comparisons"]["logistic"]["outcome"] == "no clear difference"


def test_a_cohort_of_several_sites_gets_no_credit_for_telling_them_apart():
    sites = np.repeat([0, 1], 100)
    labels = 1 * (np.arange(200) % 10 < np.where(sites, 8, 2))
    knows_the_site = Predictions(np.eye(2)[sites][None] * 0.6 + 0.2, sites[None])
    summary = summary_of(labels, {"raymeta": knows_the_site}, folds=None, positive=1, sites=sites)
    score = summary["scores"]["raymeta"]["balanced_accuracy"]
    assert score["mean"] == pytest.approx(0.5) and score["high"] - score["low"] < 0.25


@pytest.mark.parametrize("right", range(44, 56))
def test_an_interval_rules_out_chance_no_sooner_than_a_one_sided_test_at_two_and_a_half_percent(right):
    labels = np.arange(80) % 2
    called = np.where(np.arange(80) < right, labels, 1 - labels)
    summary = summary_of(labels, {"raymeta": Predictions(np.eye(2)[called][None], called[None])}, positive=1)
    score = summary["scores"]["raymeta"]["balanced_accuracy"]
    z = (score["mean"] - 0.5) / np.sqrt(1.7 * 0.25 / 80)  # the variance that cross-validation has on noise
    assert score["low"] <= 0.5 if z < 1.96 else z < 2.2 or score["low"] > 0.5


def test_five_pairs_in_the_right_order_do_not_rule_out_chance():
    labels = np.arange(10) % 2
    perfect = Predictions(np.eye(2)[labels][None], labels[None])
    summary = summary_of(labels, {"raymeta": perfect}, folds=np.arange(10)[None] // 2, positive=1)
    auc = summary["scores"]["raymeta"]["auc"]
    assert auc["mean"] == 1 and auc["low"] < 0.5

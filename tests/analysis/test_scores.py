import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import ndtr, softmax
from scipy.stats import binomtest
from sklearn import metrics

from raymeta.analysis.metrics import AVERAGES, METRICS
from raymeta.analysis.scores import Predictions, summarize


def guesses(labels, classes, strength, rng, repeats=1):
    logits = rng.normal(size=(repeats, len(labels), classes)) + strength * np.eye(classes)[labels]
    probabilities = softmax(logits.round(1), axis=-1)  # rounded, so that there are ties
    return Predictions(probabilities, probabilities.argmax(axis=-1))


def summary_of(labels, models, folds="five", patients=None, positive=None):
    classes = next(iter(models.values())).probabilities.shape[-1]
    rows = np.arange(len(labels))
    folds = rows[None] % 5 if isinstance(folds, str) else folds
    patients = rows if patients is None else patients
    return summarize(labels, patients, folds, models, [f"c{code}" for code in range(classes)], positive)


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
    assert scores["auc"]["low"] <= scores["sensitivity"]["low"]


def test_accuracy_gets_the_corrected_t_interval_where_that_is_wider():
    labels, folds = np.tile([0, 1], 250), np.repeat(np.arange(5), 100)
    by_fold = np.array([0.6, 0.65, 0.7, 0.75, 0.8])
    predicted = np.where(np.arange(500) % 100 < np.round(100 * by_fold[folds]), labels, 1 - labels)
    model = Predictions(np.eye(2)[predicted][None], predicted[None])
    accuracy = summary_of(labels, {"raymeta": model}, folds[None])["scores"]["raymeta"]["accuracy"]
    reach = 2.776445 * np.sqrt((1 / 5 + 1 / 4) * by_fold.var(ddof=1))
    assert accuracy == pytest.approx({"mean": 0.7, "low": 0.7 - reach, "high": 0.7 + reach})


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


def simulated_study(rng, patients, copies, gap, share):
    """Cross-validates nearest means in five dimensions. Returns the summary and the true scores."""
    owner = np.repeat(np.arange(patients), copies)
    labels = 1 * (owner < share * patients)
    shift = np.array([gap, 0, 0, 0, 0])
    values = np.sqrt(0.8) * rng.normal(size=(patients, 5))[owner] + np.sqrt(0.2) * rng.normal(
        size=(len(owner), 5)
    )
    values += labels[:, None] * shift
    twin = rng.normal(size=(patients, 5))[owner] * np.sqrt(0.8) + np.sqrt(0.2) * rng.normal(size=values.shape)
    twin += labels[:, None] * shift  # other features that are exactly as informative

    def train(table, rows):
        low, high = (table[rows & (labels == code)].mean(axis=0) for code in (0, 1))
        return high - low, (high - low) @ (high + low) / 2

    def held_out(table):
        margin = np.empty(len(owner))
        for fold in range(5):
            weights, cut = train(table, owner % 5 != fold)
            margin[owner % 5 == fold] = table[owner % 5 == fold] @ weights - cut
        return Predictions(softmax(np.stack([0 * margin, margin], -1), axis=-1)[None], 1 * (margin > 0)[None])

    weights, cut = train(values, owner >= 0)
    length = np.linalg.norm(weights)
    sensitivity, specificity = ndtr((weights @ shift - cut) / length), ndtr(cut / length)
    truth = {
        "accuracy": share * sensitivity + (1 - share) * specificity,
        "balanced_accuracy": (sensitivity + specificity) / 2,
        "sensitivity": sensitivity,
        "auc": ndtr(weights @ shift / length / np.sqrt(2)),
    }
    models = {"raymeta": held_out(values), "twin": held_out(twin)}
    return summary_of(labels, models, owner[None] % 5, owner, positive=1), truth


@pytest.mark.parametrize(
    ("patients", "copies", "gap", "share"),
    [(40, 1, 0.0, 0.5), (40, 1, 4.0, 0.5), (100, 1, 1.5, 0.1), (40, 5, 1.5, 0.5)],
    ids=["no signal", "nearly perfect", "rare class", "five samples a patient"],
)
@pytest.mark.slow
def test_intervals_cover_the_true_score_and_equal_models_tie(patients, copies, gap, share):
    rng = np.random.default_rng(3)
    covered, ties = [], []
    for _ in range(300 if gap else 1000):  # without signal, coverage is nearest to 0.95
        summary, truth = simulated_study(rng, patients, copies, gap, share)
        scores = summary["scores"]["raymeta"]
        covered.append(
            [scores[name]["low"] <= value <= scores[name]["high"] for name, value in truth.items()]
        )
        ties.append(summary["comparisons"]["twin"]["outcome"] == "no clear difference")
    print(dict(zip(truth, np.mean(covered, axis=0).round(3).tolist(), strict=True)), "ties", np.mean(ties))
    assert np.mean(covered, axis=0).min() >= 0.95
    assert np.mean(ties) >= 0.95

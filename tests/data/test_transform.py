"""Logs and library sizes."""

import numpy as np
import pandas as pd
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score

from raymeta.data import load_new_samples
from raymeta.errors import UserError


def labelled(values):
    return pd.DataFrame(values).add_prefix("g").assign(y=np.arange(len(values)) % 2)


def counts(depths, genes=300):
    rng = np.random.default_rng(0)
    return rng.poisson(np.outer(depths, rng.lognormal(2, 2, genes)))


def intensities(rows=40, columns=200):
    rng = np.random.default_rng(0)
    return 2 ** (rng.uniform(4, 12, columns) + rng.normal(0, 0.7, (rows, columns)))


def test_raw_intensities_are_logged_with_negatives_defined(load):
    raw = intensities() - 60
    dataset = load(labelled(raw).assign(age=np.arange(40) * 2), target="y")
    np.testing.assert_allclose(dataset.values[:, :-1], np.sign(raw) * np.log2(1 + abs(raw)), atol=1e-5)
    assert dataset.values[:, -1].tolist() == list(range(0, 80, 2))
    assert any("--transform" in note for note in dataset.notes)


def assorted_units():
    rng = np.random.default_rng(0)
    return rng.normal(1, 0.1, (100, 120)) * 10.0 ** rng.integers(-2, 5, 120)


def questionnaire():
    rng = np.random.default_rng(0)
    return np.hstack(
        [rng.integers(0, 2, (100, 40)), rng.integers(1, 6, (100, 40)), rng.integers(60, 180, (100, 9))]
    )


@pytest.mark.parametrize(
    "values",
    [
        np.log2(intensities()),
        intensities(columns=30),
        intensities(3000, 60),
        assorted_units(),
        questionnaire(),
    ],
    ids=["logged", "narrow", "tall", "assorted units", "questionnaire"],
)
def test_other_tables_are_left_alone(values, load):
    np.testing.assert_array_equal(load(labelled(values), target="y").values, values.astype("f4"))


def test_the_option_overrides(load):
    assert load(labelled(intensities()), target="y", transform="none").values.max() > 1000
    assert load(labelled(intensities(columns=3)), target="y", transform="log").values.max() < 20
    with pytest.raises(UserError, match="cannot be counts"):
        load(labelled(intensities() - 60), target="y", transform="counts")


def test_counts_become_logs_of_counts_per_million(load):
    raw = counts(np.random.default_rng(1).uniform(50, 200, 40))
    dataset = load(labelled(raw).assign(__no_feature=raw[:, 0] * 99), target="y", transform="cpm")
    np.testing.assert_allclose(
        dataset.values, np.log2(1 + 1e6 * raw / raw.sum(axis=1, keepdims=True)), atol=1e-5
    )


@pytest.mark.parametrize("model", [LogisticRegression(), RandomForestClassifier(30, random_state=0)], ids=str)
def test_classes_that_differ_only_in_depth_score_at_chance(model, load):
    raw = counts(np.tile([1, 5], 80) * np.random.default_rng(1).uniform(0.8, 1.2, 160))
    dataset = load(labelled(raw), target="y")

    def auc(values):
        return cross_val_score(model, values, dataset.labels, scoring="roc_auc", cv=4).mean()

    assert auc(np.log2(1 + 1e6 * raw / raw.sum(axis=1, keepdims=True))) > 0.9
    assert auc(dataset.values) == pytest.approx(0.5, abs=0.13)
    np.testing.assert_array_equal(load_new_samples(labelled(raw), dataset.recipe).values, dataset.values)


def test_no_label_changes_the_counts(load):
    frame = labelled(counts(np.tile([1, 5], 20)))
    shuffled = frame.assign(y=np.arange(40) < 20)
    np.testing.assert_array_equal(load(frame, target="y").values, load(shuffled, target="y").values)


def test_a_marker_outlives_the_drawing_of_reads(load):
    raw = counts(np.tile([1, 5], 40) * np.random.default_rng(1).uniform(0.8, 1.2, 80))
    marker = np.argsort(raw.sum(axis=0))[-60]
    raw[::2, marker] *= 2
    dataset = load(labelled(raw), target="y")
    fold_changes = (dataset.values[::2] - dataset.values[1::2]).mean(axis=0)
    assert fold_changes.argmax() == marker
    assert fold_changes[marker] == pytest.approx(1, abs=0.15)


def test_a_failed_library_does_not_set_the_depth(load):
    raw = counts([0.01, *np.linspace(2, 3, 59)])
    assert load(labelled(raw), target="y").recipe.transform.size == np.sort(raw.sum(axis=1))[1]


def test_libraries_of_one_size_keep_every_read(load):
    raw = counts(np.full(40, 3))
    per_million = 1e6 * raw / raw.sum(axis=1, keepdims=True)
    values = load(labelled(per_million), target="y", transform="counts").values
    np.testing.assert_allclose(values, np.log2(1 + per_million), atol=1e-5)


def test_new_counts_need_the_whole_library(load):
    frame = labelled(counts(np.random.default_rng(1).uniform(1, 3, 40)))
    dataset = load(frame, target="y", transform="cpm")
    recipe = dataset.recipe.for_features(["g7", "g2"])
    deeper = frame.iloc[:, ::-1].assign(extra=10**6) * 4
    np.testing.assert_allclose(load_new_samples(deeper, recipe).values, dataset.values[:, [7, 2]], atol=1e-5)
    with pytest.raises(UserError, match="whole table of counts"):
        load_new_samples(frame[["g7", "g2"]], recipe)

"""Scores must hold on new patients."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score

import raymeta


@pytest.mark.slow
def test_planted_features_are_found(make_table, quick_fit):
    result = quick_fit(make_table(rows=120, features=400))
    assert {"g0", "g1", "g2"} <= set(result.panel)
    assert len(result.panel) <= 5
    assert result.scores["raymeta"]["balanced_accuracy"]["mean"] > 0.85


@pytest.mark.slow
def test_shuffled_labels_on_a_wide_table_score_at_chance_without_confidence(make_table, tmp_path, undrawn):
    result = raymeta.fit(make_table(rows=120, features=2000, effect=0), "status", workers=1, out=tmp_path)
    score = result.scores["raymeta"]["balanced_accuracy"]
    assert score["low"] < 0.5 < score["high"]
    assert abs(score["mean"] - 0.5) < 0.12
    for table in (result.predictions, result.read_table("baselines.csv")):
        assert (table["probability_tumour"] - 1 / 3).abs().mean() < 0.08


@pytest.mark.slow
@pytest.mark.parametrize("options", [{"selector": {}, "folds": 2}, {"balance": "adasyn", "model": "network"}])
def test_held_out_rows_change_nothing_that_their_fold_fitted(make_table, quick_fit, options):
    table = make_table().assign(site=np.tile(["a", "b", "c"], 30))
    table.loc[::7, "g1"] = np.nan
    before = quick_fit(table, **options, keep="site", sensitivity=0.9)
    held = (before.predictions["fold"] == 0).to_numpy()
    features = table.filter(regex=r"^g\d").columns
    table.loc[held, features] = np.random.default_rng(1).normal(3, 5, (held.sum(), len(features)))
    table.loc[held, "site"] = "c"
    after = quick_fit(table, **options, keep="site", sensitivity=0.9)

    def files(result, part):
        return {file.name: file.read_bytes() for file in (result.path / "model" / part).iterdir()}

    assert files(before, "repeat-0-fold-0") == files(after, "repeat-0-fold-0")
    assert files(before, "repeat-0-fold-1") != files(after, "repeat-0-fold-1")


@pytest.mark.slow
def test_one_held_out_row_changes_no_baseline_of_its_fold(make_table, quick_fit, fitted):
    table = make_table()
    table.loc[0, table.filter(regex=r"^g\d").columns] *= 10
    before, after = (result.read_table("baselines.csv") for result in (fitted, quick_fit(table)))
    neighbours = (before["fold"] == before["fold"][0]) & (before["sample"] != before["sample"][0])
    pd.testing.assert_frame_equal(before[neighbours], after[neighbours], atol=1e-6)


def test_a_patient_stays_in_one_fold(fitted):
    assert fitted.predictions.groupby("sample")["fold"].nunique().eq(1).all()


def test_inner_folds_keep_patients_whole_and_hold_no_outer_row(make_table):
    from raymeta.data import load_dataset
    from raymeta.data.options import DataOptions
    from raymeta.procedure.folds import CrossValidation, StudyData, outer_folds
    from raymeta.targets import target_of

    dataset = load_dataset(make_table(), DataOptions(target="status"))
    data, target = StudyData.of(dataset), target_of(dataset)
    for part in outer_folds(data, target, CrossValidation(4, 2).assign(data, target), 0):
        assert sorted(part.validation_rows) == sorted(part.outer.train)
        for split in part.inner:
            assert not set(dataset.samples[split.train]) & set(dataset.samples[split.valid])
            assert not set(split.train) & set(part.outer.valid)


def test_the_score_holds_on_new_patients(make_table, fitted):
    new = make_table(rows=1000, seed=5)
    predicted = raymeta.predict(fitted, new.drop(columns="status"))["predicted"]
    score = fitted.scores["raymeta"]["balanced_accuracy"]
    assert score["low"] <= balanced_accuracy_score(new["status"], predicted) <= score["high"]


@pytest.mark.ray
def test_one_and_two_workers_write_identical_predictions(make_table, quick_fit, fitted):
    on_ray = quick_fit(make_table(), workers=2)
    for name in ("predictions.csv", "baselines.csv", "trials.csv", "summary.json"):
        assert (on_ray.path / name).read_bytes() == (fitted.path / name).read_bytes()

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import raymeta


def test_columns_match_by_name_in_any_order_and_extras_are_ignored(fitted, make_table, tmp_path):
    new = make_table(seed=2).drop(columns="status")
    new[new.columns[::-1]].assign(comment="none").to_csv(tmp_path / "new.csv", index=False)
    table = raymeta.predict(fitted, tmp_path / "new.csv")
    assert list(table) == ["sample", "predicted", "probability_normal", "probability_tumour"]
    pd.testing.assert_frame_equal(table, raymeta.predict(fitted, new), atol=1e-6)


def test_missing_columns_are_named(fitted, make_table):
    with pytest.raises(raymeta.UserError, match="g1"):
        raymeta.predict(fitted, make_table().drop(columns="g1"))


def test_a_cohort_with_a_target_is_scored(fitted, make_table, tmp_path):
    cohort = make_table(rows=200, seed=4)
    table = raymeta.predict(fitted, cohort, target="status", out=tmp_path / "cohort.csv")
    scores = json.loads((tmp_path / "cohort.scores.json").read_text())["scores"]["raymeta"]
    truth = cohort["status"]
    assert scores["balanced_accuracy"]["mean"] == pytest.approx(
        balanced_accuracy_score(truth, table["predicted"])
    )
    assert scores["auc"]["mean"] == pytest.approx(roc_auc_score(truth, table["probability_tumour"]))


def test_only_earlier_predictions_are_replaced(fitted, make_table, tmp_path):
    data = tmp_path / "new.csv"
    make_table().to_csv(data, index=False)
    for precious in (data, fitted.path / "predictions.csv"):
        content = precious.read_bytes()
        with pytest.raises(raymeta.UserError, match="left alone"):
            raymeta.predict(fitted, data, out=precious)
        assert precious.read_bytes() == content
    raymeta.predict(fitted, data, out=tmp_path / "out.csv")
    raymeta.predict(fitted, make_table(rows=30), out=tmp_path / "out.csv")
    assert len(pd.read_csv(tmp_path / "out.csv")) == 30


@pytest.mark.parametrize(
    "disguise",
    [
        lambda table: table,
        lambda table: table[::-1].drop(columns="sample_id"),
        lambda table: table[::2].round(1),
    ],
    ids=["same", "without names", "rounded"],
)
def test_training_samples_are_predicted_but_not_scored(disguise, fitted, make_table):
    table = raymeta.predict(fitted, disguise(make_table()), target="status")
    assert len(table) == len(disguise(make_table()))
    assert "summary" not in table.attrs
    assert "trained the model" in table.attrs["notes"][-1]


def test_a_cohort_is_scored_without_the_training_samples_in_it(fitted, make_table):
    cohort = make_table(seed=4).assign(sample_id=lambda table: "N" + table.sample_id)
    mixed, alone = (
        raymeta.predict(fitted, each, target="status").attrs["summary"]["scores"]["raymeta"]
        for each in (pd.concat([make_table()[:7], cohort]), cohort)
    )
    assert mixed["auc"] == pytest.approx(alone["auc"])


def test_a_cohort_may_reuse_the_training_names_and_labels(fitted, make_table):
    cohort = make_table()
    cohort.iloc[:, :30] += np.random.default_rng(9).normal(size=(90, 30)) - make_table(effect=0).iloc[:, :30]
    assert not any(
        "trained" in note for note in raymeta.predict(fitted, cohort, target="status").attrs["notes"]
    )


def test_unscored_predictions_remove_earlier_scores(fitted, make_table, tmp_path):
    raymeta.predict(fitted, make_table(seed=4), target="status", out=tmp_path / "out.csv")
    assert (tmp_path / "out.scores.json").exists()
    raymeta.predict(fitted, make_table(seed=5), out=tmp_path / "out.csv")
    assert not (tmp_path / "out.scores.json").exists()


@pytest.mark.slow
def test_a_marker_that_is_detected_in_one_class_only(make_table, quick_fit):
    def table(seed):
        noise = make_table(seed=seed, effect=0)
        return noise.assign(g7=noise.g7.where(noise.status == "tumour")).join(
            pd.DataFrame(np.random.default_rng(seed).normal(size=(90, 30))).add_prefix("h")
        )

    fit = quick_fit(table(0), model="logistic", max_features=1, evaluations=1)
    assert fit.panel == ["g7"]
    assert fit.scores["raymeta"]["balanced_accuracy"]["mean"] > 0.95
    controls = table(1).query("status == 'normal'")
    assert set(raymeta.predict(fit, controls)["predicted"]) == {"normal"}


def test_a_format_1_model_of_thinned_counts_scales_them(tmp_path):
    released = Path(__file__).parents[2] / "results/released/format-1/fit"
    path = shutil.copytree(released, tmp_path / "fit") / "model/recipe.json"
    transform = {"kind": "counts", "library": ["a", "b", "c"], "size": 20, "thinned": True}
    path.write_text(
        json.dumps(json.loads(path.read_text()) | {"transformed": [True, True], "transform": transform})
    )
    counts = pd.DataFrame({"a": [32, 57], "b": [2, 0], "c": [6, 3]})
    logs = pd.DataFrame({"b": [1.0, 0.0], "c": [2.0, 1.0]})
    pd.testing.assert_frame_equal(raymeta.predict(tmp_path / "fit", counts), raymeta.predict(released, logs))
    with pytest.raises(raymeta.UserError, match="no count for 'a'"):
        raymeta.predict(tmp_path / "fit", counts[["b", "c"]])

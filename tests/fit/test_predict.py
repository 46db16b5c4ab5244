import json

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

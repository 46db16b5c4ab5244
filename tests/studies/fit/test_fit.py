import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, balanced_accuracy_score

import raymeta
from raymeta.results.models import load_model


@pytest.mark.slow
def test_the_folder_holds_what_the_format_says(fitted, make_table):
    table, predictions = make_table(), fitted.predictions
    assert fitted.study["format"] == 3
    assert list(predictions)[:5] == ["sample", "repeat", "fold", "label", "predicted"]
    assert predictions["sample"].tolist() == table["sample_id"].tolist()
    assert set(fitted.scores) == {
        "raymeta",
        "majority",
        "logistic",
        "filter-logistic",
        "lasso",
        "gradient-boosting",
        "random-forest",
    }
    for metric, reference in (("accuracy", accuracy_score), ("balanced_accuracy", balanced_accuracy_score)):
        expected = reference(table["status"], predictions["predicted"])
        assert fitted.scores["raymeta"][metric]["mean"] == pytest.approx(expected)
    assert fitted.scores["majority"]["balanced_accuracy"]["mean"] == 0.5
    assert len(fitted.read_table("trials.csv")) == 4 * 4
    kinds = {file.suffix for file in fitted.path.rglob("*.*") if file.name != ".lock"}
    assert kinds == {".json", ".csv", ".html", ".svg", ".safetensors", ".npz", ".txt"}


def test_each_saved_fold_model_gives_the_scored_predictions(fitted, make_table):
    table, predictions = make_table(), fitted.predictions
    for fold in range(3):
        model, held = load_model(fitted.path / f"model/repeat-0-fold-{fold}"), predictions["fold"] == fold
        again = model.predict(table.loc[held, model.features].to_numpy())[:, :-1]
        np.testing.assert_allclose(again, predictions[held].filter(like="probability_"), atol=1e-9)


@pytest.mark.parametrize("model", ["logistic", "naive-bayes", "random-forest", "knn", "svm"])
@pytest.mark.slow
def test_other_models_fit_save_and_predict(make_table, quick_fit, model):
    result = quick_fit(make_table(), model=model, evaluations=2, folds=2)
    new = make_table(rows=200, seed=3)
    assert balanced_accuracy_score(new["status"], raymeta.predict(result, new)["predicted"]) > 0.8
    saved = json.loads((result.path / "model/final/model.json").read_text())
    assert saved["holds_training_rows"] == (model in ("knn", "svm"))
    assert any("training rows" in note for note in result.summary["notes"]) == saved["holds_training_rows"]


@pytest.mark.slow
def test_kept_columns_batches_rivals_and_repeats(make_table, quick_fit):
    table = make_table()
    table["plate"] = np.where((table["status"] == "tumour") ^ (np.arange(90) % 10 == 0), "p1", "p2")
    rivals = {"bayes": raymeta.Method(model="naive-bayes", max_features="all", space={})}
    result = quick_fit(table, keep="g20", batch="plate", folds=2, repeats=2, rivals=rivals)
    scores = {name: each["balanced_accuracy"]["mean"] for name, each in result.scores.items()}
    assert "g20" in result.panel and "plate" not in result.panel
    # Little is left to learn within a plate, so the plate alone beats a model that allows for it.
    assert (
        scores["kept-only"] < 0.68 < 0.8 < scores["batch-only"]
        and 0.55 < scores["bayes"] < scores["batch-only"]
    )
    assert any("confounded" in note for note in result.summary["notes"])
    assert result.predictions["repeat"].tolist() == [0] * 90 + [1] * 90


@pytest.mark.slow
def test_a_fixed_panel_and_a_weight_search(make_table, quick_fit):
    classifier = {"hidden": (3,), "epochs": 0, "evaluations": 600}
    result = quick_fit(
        make_table(), features=["g2", "g0"], weight_optimizer="gmvo", classifier=classifier, evaluations=None
    )
    assert sorted(result.panel) == ["g0", "g2"]
    assert result.scores["raymeta"]["auc"]["mean"] > 0.85


@pytest.mark.slow
def test_the_threshold_reaches_the_sensitivity_asked_for(make_table, quick_fit):
    table = make_table(rows=600, features=4, effect=0.6)
    result = quick_fit(table, sensitivity=0.95, model="logistic", max_features="all")
    for model in ("raymeta", "logistic"):
        assert result.scores[model]["sensitivity"]["mean"] == pytest.approx(0.95, abs=0.04)


def test_another_study_is_never_overwritten(fitted, make_table, quick_fit):
    before = {file: file.read_bytes() for file in fitted.path.rglob("*.*") if file.name != ".lock"}
    with pytest.raises(raymeta.UserError, match=r"seed \(was 0, is 1\)"):
        quick_fit(make_table(), out=fitted.path, seed=1)
    with pytest.raises(raymeta.UserError, match="the data"):
        quick_fit(make_table(seed=1), out=fitted.path)
    assert quick_fit(make_table(), out=fitted.path).panel == fitted.panel
    assert before == {file: file.read_bytes() for file in before}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizer": "ahalla"}, "ahala"),
        ({"model": "tree"}, "no model 'tree'"),
        ({"balance": "smoke"}, "smote"),
        ({"fitness": "bayes"}, "naive-bayes"),
        ({"max_features": 0}, "`max_features`"),
        ({"max_features": "some"}, "`max_features`"),
        ({"max_features": 1, "keep": ["g0", "g1"]}, "Raise `max_features`"),
        ({"evaluations": 0}, "`evaluations`"),
        ({"folds": 40}, "too few"),
        ({"folds": "batch"}, "Name it with `batch`"),
        ({"folds": "site"}, "a number, or batch"),
        ({"permutations": -1}, "`permutations`"),
        ({"repeats": 0}, "`repeats`"),
        ({"sensitivity": 95}, "such as 0.95"),
        ({"classifier": {"epoch": 3}}, "epochs"),
        ({"model": "svm", "weight_optimizer": "gmvo"}, "apply to networks"),
        ({"max_feature": 3}, "max_features"),
        ({"workers": 0}, "workers"),
    ],
)
def test_mistakes_are_refused_before_any_work(make_table, quick_fit, tmp_path, options, message):
    with pytest.raises(raymeta.UserError, match=message):
        quick_fit(make_table(), out=tmp_path / "results", **options)
    assert not (tmp_path / "results").exists()


@pytest.mark.slow
def test_names_stay_text(make_table, quick_fit):
    table = make_table().rename(columns={"g0": "=1+1", "g1": "<script>", "g2": "$x_$"})
    result = quick_fit(table.assign(status=table["status"].map({"tumour": "@ill", "normal": "-1"})))
    assert {"=1+1", "<script>", "$x_$"} <= set(result.panel) <= set(result.read_table("panel.csv")["feature"])
    assert "'=1+1" in pd.read_csv(result.path / "panel.csv")["feature"].tolist()
    assert set(result.predictions["label"]) == {"@ill", "-1"}
    assert "<script>" not in result.report.read_text()

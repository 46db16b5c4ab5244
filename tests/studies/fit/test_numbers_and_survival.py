"""Numbers and survival, from a table to a results folder and on to new patients."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score

import raymeta
from raymeta import UserError, survival_array
from raymeta.analysis.survival_metrics import concordance

OUTCOMES = {"regression": {"target": "y"}, "survival": {"time": "months", "event": "status"}}
PRIMARY = {"regression": "r2", "survival": "c_index"}
QUICK = {"evaluations": 2, "folds": 3, "workers": 1, "selector": {"evaluations": 100}, "max_features": 4}


def cohort(task, rows=150, features=30, effect=1.0, seed=0):
    """g0, g1 and g2 carry the outcome. Times are whole months, so they tie, and some are 0."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, features))).add_prefix("g")
    signal = effect * (table["g0"] - table["g1"] + table["g2"])
    table.insert(0, "sample_id", [f"S{seed}x{row:04}" for row in range(rows)])
    if task == "regression":
        return table.assign(y=50 + 10 * (signal + rng.normal(size=rows)))
    time, censoring = rng.exponential(20 * np.exp(-signal)), rng.uniform(10, 100, rows)
    status = np.where(time < censoring, "1:DECEASED", "0:LIVING")
    return table.assign(months=np.floor(np.minimum(time, censoring)), status=status)


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    def run(task, table, /, report=False, **options):
        options = OUTCOMES[task] | QUICK | {"out": tmp_path_factory.mktemp("fit")} | options
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr("raymeta.targets.baselines.TREES", 3)
            if not report:
                patch.setattr("raymeta.report.writer.write_report", lambda *_, **__: None)
            return raymeta.fit(table, **options)

    return run


@pytest.fixture(scope="module", params=list(OUTCOMES))
def task(request):
    return request.param


@pytest.fixture(scope="module")
def result(task, fit):
    return fit(task, cohort(task), report=True)


@pytest.mark.slow
def test_planted_features_are_found_and_the_score_follows_from_the_predictions(task, result):
    assert {"g0", "g1", "g2"} <= set(result.panel)
    table, score = result.predictions, result.scores["raymeta"][PRIMARY[task]]["mean"]
    if task == "regression":
        assert list(result.scores)[:5] == ["raymeta", "mean", "ridge", "lasso", "random-forest"]
        assert score == pytest.approx(r2_score(table["observed"], table["predicted"]), abs=1e-4)
    else:
        assert {"kaplan-meier", "ridge-cox", "lasso-cox"} <= set(result.scores)
        by_fold = [
            concordance(survival_array(f["event"], f["time"]), f["risk"]) for _, f in table.groupby("fold")
        ]
        assert score == pytest.approx(np.mean(by_fold), abs=1e-3)
        assert result.summary["risk_groups"]["hazard_ratio"]["low"] > 2
    assert score > {"regression": 0.6, "survival": 0.75}[task] and result.report.is_file()


def test_the_score_and_the_calibration_hold_on_a_new_cohort(task, result, tmp_path):
    new = cohort(task, rows=1500, seed=1)
    for _ in range(2):  # an earlier table is replaced
        table = raymeta.predict(result, new, out=tmp_path / "new.csv", **OUTCOMES[task])
    summary = json.loads((tmp_path / "new.scores.json").read_text())
    expected, found = (each["scores"]["raymeta"][PRIMARY[task]] for each in (result.summary, summary))
    assert expected["low"] < found["mean"] < expected["high"]
    if task == "regression":
        assert np.polyfit(table["predicted"], table["observed"], 1)[0] == pytest.approx(1, abs=0.15)
        return
    chances, horizons = table.filter(like="survival_"), result.summary["horizons"]
    truth = np.exp(-np.outer(np.exp(new["g0"] - new["g1"] + new["g2"]), np.add(horizons, 1)) / 20)
    assert np.abs(chances.to_numpy() - truth).mean() < 0.07
    assert (table["risk_group"] == "high").equals(table["risk"] > result.summary["risk_cut"])


@pytest.mark.slow
def test_shuffled_outcomes_score_at_chance(task, tmp_path, undrawn):
    result = raymeta.fit(cohort(task, features=300, effect=0), **OUTCOMES[task], workers=1, out=tmp_path)
    score, chance = result.scores["raymeta"][PRIMARY[task]], 0 if task == "regression" else 0.5
    assert score["low"] < chance < score["high"] and abs(score["mean"] - chance) < 0.09
    assert "not clearly better than guessing" in result.summary["verdict"]


@pytest.mark.slow
def test_held_out_rows_change_nothing_that_their_fold_fitted(task, fit, result):
    table = cohort(task)
    held, features = (result.predictions["fold"] == 0).to_numpy(), table.filter(regex=r"^g\d").columns
    table.loc[held, features] = np.random.default_rng(1).normal(1, 2, (held.sum(), len(features)))
    after = fit(task, table)

    def files(result, fold):
        return {file.name: file.read_bytes() for file in (result.path / "model" / fold).iterdir()}

    assert files(result, "repeat-0-fold-0") == files(after, "repeat-0-fold-0")
    assert files(result, "repeat-0-fold-1") != files(after, "repeat-0-fold-1")


@pytest.mark.slow
def test_parkinsons_scores_about_zero_across_subjects(shared, fit):
    result = fit("regression", pd.read_csv(shared / "data/regression/parkinsons.csv.gz")[::20], model="ridge")
    assert result.summary["tested"]["patients"] == 42
    assert abs(result.scores["raymeta"]["r2"]["mean"]) < 0.15


@pytest.mark.slow
@pytest.mark.parametrize(
    ("task", "model"), [("survival", "cox"), ("survival", "network"), ("regression", "svm")]
)
def test_a_named_model_is_saved_and_kept_columns_are_a_baseline(fit, task, model):
    result = fit(task, cohort(task, features=6), model=model, keep="g0", folds=2)
    assert (
        0.1
        < result.scores["kept-only"][PRIMARY[task]]["mean"]
        < result.scores["raymeta"][PRIMARY[task]]["mean"]
    )
    assert len(raymeta.predict(result, cohort(task, rows=5, features=6, seed=1))) == 5


@pytest.mark.parametrize(
    ("task", "change", "options", "message"),
    [
        (
            "survival",
            {"status": ["1:DECEASED"] * 3 + ["0:LIVING"] * 147},
            {},
            "with an event for 3 folds: only 3",
        ),
        ("survival", {"status": ["1:DECEASED"] * 8 + ["0:LIVING"] * 142}, {"folds": 9}, "folds=8"),
        ("survival", {"months": 5, "status": "1:DECEASED"}, {}, "no times to rank"),
        ("survival", {}, {"horizons": [12, 5000]}, "where the follow-up ends"),
        ("survival", {}, {"model": "logistic"}, "no model for survival"),
        ("survival", {}, {"balance": "smote"}, "has none"),
        ("survival", {}, {"fitness": "knn"}, "compares classes"),
        ("regression", {"y": [1.5, 2.5] + [0.5] * 148}, {"task": "regression"}, "is not 0.5"),
        ("regression", {}, {"horizons": 5}, "time of follow-up"),
        ("regression", {}, {"filter": "limma"}, "compares classes"),
    ],
)
def test_what_cannot_work_is_refused_before_anything_starts(fit, tmp_path, task, change, options, message):
    with pytest.raises(UserError, match=message):
        fit(task, cohort(task).assign(**change), out=tmp_path / "study", **options)
    assert not (tmp_path / "study").exists()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("model", "members"),
    [("linear", {"linear"}), ("trees", {"trees"}), ("average", {"linear", "trees", "network"})],
)
def test_each_kind_of_model_that_auto_chooses_can_be_named(fit, task, model, members, undrawn):
    evaluations = 2 if model == "average" else None
    result = fit(task, cohort(task, features=6), model=model, evaluations=evaluations, folds=2, report=True)
    assert {each["model"] for each in result.summary["chosen"].values()} == {model}
    assert {each["kind"] for each in result.read_json("model/final/model.json")["members"]} == members
    assert result.scores["raymeta"][PRIMARY[task]]["mean"] > {"regression": 0.4, "survival": 0.7}[task]
    assert "The model was" in (result.path / "methods.txt").read_text(encoding="utf-8")


def test_a_quick_model_takes_no_settings(fit):
    with pytest.raises(UserError, match=r"chooses its own settings.*model='ridge'"):
        fit("regression", cohort("regression"), model="linear")
    with pytest.raises(UserError, match="Did you mean 'trees'"):
        fit("regression", cohort("regression"), model="tree")

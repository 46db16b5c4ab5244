"""What a paper takes from a fit: the formula, the size curve, stand-ins, sites and the permutation test."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import raymeta

pytestmark = pytest.mark.slow
FILTERED = {"selector": {"evaluations": 0}, "model": "logistic", "space": {}}


@pytest.fixture(scope="module", autouse=True)
def no_report():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("raymeta.report.writer.write_report", lambda *_, **__: None)
        yield


def clinic(rows=240, seed=0):
    rng = np.random.default_rng(seed)
    latent, stage = rng.normal(size=(rows, 3)), rng.choice(["I", "II", "III"], rows)
    table = pd.DataFrame(rng.normal(size=(rows, 6))).add_prefix("noise")
    table = table.assign(age=60 + 10 * latent[:, 0], crp=np.exp(2 * latent[:, 1]), stage=stage)
    table["crp_again"] = table["crp"] * np.exp(rng.normal(size=rows) / 2)
    risk = latent @ [0.7, 2, 0] + 2 * (stage == "III") + rng.logistic(size=rows) / 2
    table.loc[::9, "age"] = np.nan
    names = {"sample_id": [f"S{number}" for number in range(rows)], "site": rng.choice(list("xyz"), rows)}
    return table.assign(**names), risk


def sums_by_hand(formula, table):
    """The sum of each output, as docs/results.md tells a reader to work it out."""
    sums = {output: np.zeros(len(table)) for output in formula["output"]}
    for row in formula.itertuples():
        if row.term == "intercept":
            sums[row.output] += row.coefficient
            continue
        x, listed = table[row.feature], formula.loc[formula["feature"] == row.feature, "level"].dropna()
        term = {
            "value": lambda x=x: x,
            "log2": lambda x=x, row=row: np.log2(x + row.shift),
            "level": lambda x=x, row=row: x == row.level,
            "other level": lambda x=x, listed=listed: x.notna() & ~x.isin(listed),
            "missing": x.isna,
        }[row.term]()
        sums[row.output] += row.coefficient * term.fillna(0).to_numpy(float)
    return sums


def formulas(result, table):
    """For each outer fold, its sums for its held-out rows, and the predictions that were scored."""
    written = result.read_table("formula_predictions.csv")
    for fold, scored in written.groupby("fold"):
        formula = pd.read_csv(result.path / f"model/repeat-0-fold-{fold}/formula.csv")
        yield sums_by_hand(formula, table.loc[scored.index]), scored


@pytest.fixture(scope="module")
def by_site(tmp_path_factory):
    table, risk = clinic()
    table["status"] = np.where(risk > 1, "ill", "well")
    options = {"keep": "age", "batch": "site", "folds": "batch", "max_features": 3, "evaluations": 2}
    out = tmp_path_factory.mktemp("sites")
    return table, raymeta.fit(table, "status", positive="ill", **options, workers=1, out=out)


def site_weights(predictions):
    """The harmonic mean of the classes' sizes."""
    return 1 / (1 / pd.crosstab(predictions["fold"], predictions["label"])).mean(axis=1)


def test_the_written_formula_gives_the_scored_predictions(by_site):
    table, result = by_site
    for sums, scored in formulas(result, table):
        np.testing.assert_allclose(1 / (1 + np.exp(-sums["ill"])), scored["probability_ill"], atol=1e-5)
    scored, formula = result.read_table("formula_predictions.csv"), result.formula.dropna(subset="odds_ratio")
    by_site = [
        balanced_accuracy_score(each["label"], each["predicted"]) for _, each in scored.groupby("fold")
    ]
    expected = np.average(by_site, weights=site_weights(scored))
    assert result.summary["formula"]["scores"]["balanced_accuracy"]["mean"] == pytest.approx(expected)
    assert {"value", "log2"} <= set(formula["term"])
    np.testing.assert_allclose(formula["odds_ratio"], np.exp(formula["coefficient"]))
    assert 1.03 < formula.set_index("feature").loc["age", "odds_ratio"] < 1.25  # planted: exp(0.14) a year


@pytest.mark.parametrize("task", ["classes", "numbers", "survival"])
def test_the_formula_of_every_outcome(task, tmp_path):
    table, risk = clinic(120)
    outcome, options = {
        "classes": ({"y": pd.qcut(risk, 3, ["low", "mid", "top"]).astype(str)}, {"target": "y"}),
        "numbers": ({"y": 100 + 5 * risk}, {"target": "y"}),
        "survival": (
            {"t": np.exp(-risk / 2), "e": np.sign(np.arange(120) % 4)},
            {"time": "t", "event": "e", "event_value": "1"},
        ),
    }[task]
    options |= {"features": ["age", "crp", "stage"], "folds": 2, "evaluations": 1, "workers": 1}
    for sums, scored in formulas(raymeta.fit(table.assign(**outcome), **options, out=tmp_path), table):
        if task == "classes":
            odds = np.column_stack([sums.get(name, np.zeros(len(scored))) for name in ("low", "mid", "top")])
            np.testing.assert_allclose(softmax(odds, axis=1), scored.filter(like="probability"), atol=1e-5)
        else:
            column = "predicted" if task == "numbers" else "risk"
            np.testing.assert_allclose(*sums.values(), scored[column], atol=1e-4)


def test_sizes_and_recipes(by_site):
    summary = by_site[1].summary
    sizes = {each["size"]: each["auc"]["mean"] for each in summary["sizes"]}
    assert list(sizes) == [1, 2, 3] and sizes[1] < 0.72 < 0.85 < min(sizes[2], sizes[3])
    assert list(summary["chosen"]) == ["final", *(f"repeat-0-fold-{fold}" for fold in range(3))]
    assert summary["chosen"]["final"]["size"] == len(summary["panel"])
    assert summary["panel"][:2] == ["age", "crp"] and summary["stand_ins"]["age"] == []


def test_a_near_copy_outside_the_panel_is_a_stand_in(tmp_path):
    table, risk = clinic()
    options = {"keep": "age", "max_features": 2, "model": "linear", "folds": 2, "workers": 1}
    summary = raymeta.fit(table.assign(ill=risk > 1), "ill", **options, out=tmp_path).summary
    (stand_in,) = summary["stand_ins"]["crp"]
    assert stand_in["feature"] == "crp_again" and stand_in["correlation"] == pytest.approx(0.97, abs=0.02)


def test_each_site_is_a_fold_and_the_gain_is_over_the_kept_column(by_site):
    table, result = by_site
    predictions, baselines = result.predictions, result.read_table("baselines.csv")
    assert predictions["fold"].tolist() == table["site"].map("xyz".index).tolist()

    def aucs(rows):
        return np.array(
            [
                roc_auc_score(each["label"] == "ill", each["probability_ill"])
                for _, each in rows.groupby("fold")
            ]
        )

    ours, kept = aucs(predictions), aucs(baselines[baselines["model"] == "kept-only"])
    assert [each["batch"] for each in result.summary["batches"]] == ["x", "y", "z"]
    np.testing.assert_allclose([each["auc"]["mean"] for each in result.summary["batches"]], ours)
    gain = result.summary["gain_over_kept"]["auc"]
    assert (
        gain["low"]
        < gain["mean"]
        == pytest.approx(np.average(ours - kept, weights=site_weights(predictions)))
    )
    assert gain["mean"] > 0.2


def test_a_site_that_holds_a_whole_class_is_refused(make_table, quick_fit):
    table = make_table()
    table["site"] = np.where(
        table["status"] == "tumour", "north", np.tile(["east", "east", "west", "west"], 23)[:90]
    )
    with pytest.raises(raymeta.UserError, match=r"batch 'north' held out.*'tumour'"):
        quick_fit(table, batch="site", folds="batch")


def test_a_site_without_events_and_a_site_of_one_patient(tmp_path):
    table, risk = clinic(90)
    table = table.assign(t=np.exp(-risk / 2), e=1 * (table["site"] != "z"))
    table.loc[0, "site"] = "w"
    options = {
        "keep": "age",
        "batch": "site",
        "folds": "batch",
        "features": ["crp"],
        "model": "cox",
        "space": {},
    }
    summary = raymeta.fit(
        table, time="t", event="e", event_value="1", **options, workers=1, out=tmp_path
    ).summary
    scores = {each["batch"]: each["c_index"]["mean"] for each in summary["batches"]}
    assert scores["w"] is scores["z"] is None and min(scores["x"], scores["y"]) > 0.65


def test_the_permutation_test_reruns_the_selection(make_table, quick_fit):
    result = quick_fit(make_table(rows=80, features=300), permutations=9, folds=2, **FILTERED)
    test = result.summary["permutations"]
    assert test["observed"] == result.scores["raymeta"]["balanced_accuracy"]["mean"] and test["p"] == 0.1
    assert len(set(test["scores"])) > 5 and np.mean(test["scores"]) == pytest.approx(0.5, abs=0.05)


def test_the_order_of_rows_and_columns_changes_nothing(by_site, tmp_path):
    table, before = by_site
    mixed = table.sample(frac=1, random_state=0).sample(frac=1, axis=1, random_state=0)
    options = {"keep": "age", "batch": "site", "folds": "batch", "max_features": 3, "evaluations": 2}
    after = raymeta.fit(mixed, "status", positive="ill", **options, workers=1, out=tmp_path)
    assert after.panel == before.panel and after.summary["sizes"] == before.summary["sizes"]
    tables = (each.predictions.set_index("sample").sort_index() for each in (before, after))
    pd.testing.assert_frame_equal(*tables, check_exact=True)

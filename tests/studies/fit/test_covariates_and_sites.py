"""Covariates, sites and several tables, on planted answers and against statsmodels."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm

import raymeta
from raymeta.engine.plan import Shared, run_inline
from raymeta.procedure.folds import OuterFold, StudyData
from raymeta.procedure.method import Method
from raymeta.procedure.recipes import Route
from raymeta.procedure.replication import plan_replication
from raymeta.procedure.routes import Candidates, rank
from raymeta.results.models import load_model
from raymeta.selection.orders import relevance
from raymeta.targets import TARGETS

pytestmark = pytest.mark.usefixtures("undrawn", "small_forests")
TASKS = ["classification", "regression", "survival"]


def outcome(task, risk, rng):
    """The columns of an outcome whose true coefficient on `risk` is 1, and the options that name them."""
    if task == "survival":
        times = rng.exponential(np.exp(-risk))
        return {"months": np.minimum(times, 3).round(6), "died": 1 * (times < 3)}, {
            "time": "months",
            "event": "died",
        }
    if task == "regression":
        return {"y": risk + rng.normal(size=len(risk))}, {"target": "y"}
    return {"y": np.where(risk + rng.logistic(size=len(risk)) > 0.7, "case", "control")}, {
        "target": "y",
        "positive": "case",
    }


def as_array(task, columns):
    y = raymeta.survival_array(columns["died"], columns["months"]) if task == "survival" else columns["y"]
    return TARGETS[task].of_array(y)


def fit(table, out, **options):
    return raymeta.fit(table, **{"folds": 2, "workers": 1, "model": "linear", "out": out} | options)


@pytest.mark.parametrize("route", ["ridge", "filter", "search", "lasso", "joint"])
@pytest.mark.parametrize("task", TASKS)
def test_every_route_passes_over_proxies_of_a_covariate_and_markers_of_the_site(task, route):
    rng = np.random.default_rng(0)
    values, site = rng.normal(size=(600, 80)), np.arange(600) % 3
    values[:, 1:20] = 0.9 * values[:, :1] + 0.45 * values[:, 1:20]
    values[:, 20:40] += 2 * site[:, None]
    risk = 1.5 * values[:, 0] + 1.2 * (site - 1) + values[:, 60] + values[:, 61]
    values[:, 61] -= 4 * site  # a real marker may have a batch effect too
    target, y = as_array(task, outcome(task, risk, rng)[0])
    data = StudyData(values.astype(np.float32), y, np.arange(600), keep=(0,), batch=site)
    options = Method(max_features=3).panel_options(data, target)
    (ranking,) = rank(data, target, options, np.arange(600), [Route("standard", route)], 0)
    assert ranking.features[0] == 0 and sorted(ranking.features) == [0, 60, 61]


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_a_covariates_ratio_and_interval_are_those_of_an_unpenalised_regression(task, tmp_path):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(400, 30))).add_prefix("g")
    table["age"], table["stage"] = rng.normal(60, 10, 400), rng.choice(["I", "I", "II", "III"], 400)
    design = table[["age", "g3"]].assign(
        II=1.0 * (table["stage"] == "II"), III=1.0 * (table["stage"] == "III")
    )
    columns, options = outcome(task, design @ [0.08, 0.9, 0.7, 2] - 5.4, rng)
    named = {"classification": "logistic", "regression": "ridge", "survival": "cox"}[task]
    result = fit(
        table.assign(**columns), tmp_path, keep=["age", "stage"], max_features=3, model=named, **options
    )

    if task == "survival":
        theirs = sm.PHReg(columns["months"], design, columns["died"]).fit()
    elif task == "regression":
        theirs = sm.OLS(columns["y"], design.assign(one=1.0)).fit()
    else:
        theirs = sm.Logit(1 * (columns["y"] == "case"), design.assign(one=1.0)).fit(disp=0)
    estimates, errors = np.asarray(theirs.params)[[0, 2, 3]], np.asarray(theirs.bse)[[0, 2, 3]]
    terms = result.formula.set_index(result.formula["level"].fillna(result.formula["feature"]))
    terms = terms[terms["term"].isin(["value", "level"])]
    ours = terms.loc[["age", "II", "III"]]
    assert result.panel == ["age", "stage", "g3"] and np.isnan(terms.loc["g3", "low"])
    assert (np.abs(ours["coefficient"] - estimates) < 0.4 * errors).all()
    np.testing.assert_allclose((ours["high"] - ours["low"]) / 2, 1.96 * errors, rtol=0.2)
    assert load_model(tmp_path / "model" / "kept-only").features == ["age", "stage"]


@pytest.mark.slow
def test_covariates_do_not_count_towards_stability_and_noise_does_not_replicate(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(160, 500))).add_prefix("g")
    columns, options = outcome("classification", table[["g0", "g1", "g2"]].sum(axis=1), rng)
    result = fit(table.assign(**columns), tmp_path, keep=["g0", "g1", "g2"], max_features=5, **options)
    panel = result.read_table("panel.csv").set_index("feature")
    assert result.summary["stability"] < 0.3 or result.summary["panel_sizes"]["raymeta"] == 3
    assert panel["replication"][:3].isna().all() and (panel["replication"][3:] < 0.3).all()


@pytest.mark.slow
def test_markers_replicate_and_a_small_table_is_not_drowned(tmp_path):
    rng = np.random.default_rng(0)
    ids, y = [f"P{number}" for number in range(200)], np.arange(200) % 2
    small = pd.DataFrame(
        rng.normal(size=(200, 6)) + np.outer(y, [1.2, 0.45, 0.45, 0.45, 0.45, 0])
    ).add_prefix("p")
    large = pd.DataFrame(rng.normal(size=(200, 3000))).add_prefix("g")
    tables = {"proteins": small.assign(id=ids, y=y), "genes": large.assign(id=ids)}
    result = fit(tables, tmp_path, target="y", max_features=7, folds=3)
    assert len({"p0", "p1", "p2", "p3", "p4"} & set(result.panel)) >= min(4, len(result.panel))
    assert result.read_table("panel.csv").set_index("feature")["replication"]["p0"] >= 0.9

    genes, proteins = sorted(result.summary["blocks"], key=lambda block: block["name"])
    assert (proteins["name"], proteins["features"], genes["features"]) == ("proteins", 6, 3000)
    assert proteins["alone"]["auc"]["mean"] > 0.78 and proteins["adds"]["auc"]["low"] > 0
    assert genes["alone"]["auc"]["low"] < 0.5 and genes["adds"]["auc"]["low"] < 0


@pytest.mark.slow
@pytest.mark.parametrize(("effect", "lowest", "highest"), [(0, 0.35, 0.6), (2, 0.8, 1)])
def test_a_site_that_goes_with_the_outcome_neither_scores_nor_hides_a_marker(
    effect, lowest, highest, tmp_path
):
    rng = np.random.default_rng(0)
    site = np.arange(300) % 2
    y = 1 * (rng.random(300) < np.where(site, 0.75, 0.25))
    table = pd.DataFrame(rng.normal(size=(300, 60)) + np.outer(site, rng.normal(0, 3, 60))).add_prefix("g")
    table = table.assign(g5=table["g5"] + effect * y, site=np.where(site, "north", "south"), y=y)
    result = fit(table, tmp_path, target="y", batch="site", max_features=3, folds=3)
    assert lowest < result.scores["raymeta"]["auc"]["mean"] < highest
    if effect:
        new = table.sample(frac=1, random_state=0).drop(columns="y")
        called = raymeta.predict(result, new)["predicted"].astype(int)
        assert result.panel[0] == "g5" and (called.to_numpy() == y[new.index]).mean() > 0.72


def test_a_proxy_has_nothing_left_where_the_sites_differ_in_the_covariate():
    rng = np.random.default_rng(0)
    values, site = rng.normal(size=(600, 3)), np.arange(600) % 2
    age = values[:, 0] + 3 * site
    target, y = TARGETS["regression"].of_array(2 * values[:, 0] + 0.5 * values[:, 2] + rng.normal(size=600))
    table = np.column_stack([age, age + 0.3 * values[:, 1], values[:, 2]]).astype(np.float32)
    found = Candidates.of(StudyData(table, y, np.arange(600), keep=(0,), batch=site), target, np.arange(600))
    _, of_proxy, of_marker = relevance(found.X, found.values, found.weights)
    assert of_proxy < of_marker / 20


@pytest.mark.slow
def test_the_baselines_of_a_given_panel_have_room_for_its_covariates_too(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(80, 6))).add_prefix("g")
    columns, options = outcome("regression", 3 * table["g5"], rng)
    result = fit(table.assign(**columns), tmp_path, keep=["g0", "g1"], features=["g5"], **options)
    assert result.scores["lasso"]["r2"]["mean"] > 0.75


@pytest.mark.parametrize("task", ["regression", "survival"])
def test_a_half_without_any_event_or_unusual_value_is_left_out_of_the_replication(task):
    values, is_case = np.random.default_rng(0).normal(size=(12, 4)).astype(np.float32), np.arange(12) < 3
    values[:, 3] -= 9 * is_case
    target, y = as_array(task, {"y": values[:, 3] * is_case, "months": values[:, 3] + 20, "died": is_case})
    data = StudyData(values, y, np.arange(12))
    fold = OuterFold.of("final", np.zeros(12, bool), data, target, 0)
    options = Method(max_features=1).panel_options(data, target)
    shares = run_inline(plan_replication(options, target, Shared(data), fold, Route("standard", "filter"), 1))
    assert shares == {3: 1.0}


@pytest.mark.slow
def test_a_fitness_that_needs_more_than_half_of_the_patients_leaves_no_replication(tmp_path):
    def fitness(X, y, mask):
        if len(y) < 25:
            raise ValueError("too few rows")
        return -mask[0].astype(float)

    table = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 4))).add_prefix("g")
    options = {"fitness": fitness, "selector": {"evaluations": 5}, "max_features": 1, "folds": 5}
    result = fit(table.assign(y=np.arange(40) % 2), tmp_path, target="y", **options)
    assert result.read_table("panel.csv")["replication"].isna().all()


def at_two_sites():
    """A marker whose level differs far more between the sites than between the classes."""
    site, y = np.arange(80) % 2, np.arange(80) // 40
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(80, 4))).add_prefix("g")
    return table.assign(g0=table["g0"] + 3 * y + 8 * site, site=np.where(site, "north", "south"), y=y)


@pytest.mark.slow
def test_a_known_site_that_predict_aligns_is_not_shifted_twice(tmp_path):
    table = at_two_sites()
    result = fit(table, tmp_path, target="y", batch="site", max_features=1)
    called = raymeta.predict(result, table.drop(columns="y"), align="standardize")["predicted"]
    assert (called.astype(int) == table["y"]).mean() > 0.85


@pytest.mark.slow
def test_the_formula_of_aligned_sites_says_that_it_takes_z_scores(tmp_path):
    table = at_two_sites().assign(age=np.random.default_rng(1).normal(60, 9, 80))
    result = fit(table, tmp_path, target="y", batch="site", align="standardize", keep="age", max_features=2)
    transforms = result.formula.query("term == 'value'").set_index("feature")["transform"]
    assert transforms.fillna("").to_dict() == {"age": "", "g0": "standardize"}
    assert "z(g0)" in result.report.read_text()


def test_sites_of_one_outcome_each_do_not_put_the_same_features_in_every_panel():
    target, y = TARGETS["classification"].of_array(np.arange(60) % 2)
    panels = set()
    for seed in range(3):
        values = np.random.default_rng(seed).normal(size=(60, 50)).astype(np.float32)
        data = StudyData(values, y, np.arange(60), batch=np.arange(60) % 4)
        options = Method(max_features=3).panel_options(data, target)
        (ranking,) = rank(data, target, options, np.arange(60), [Route("standard", "ridge")], 0)
        panels.add(tuple(ranking.features))
    assert len(panels) == 3


@pytest.mark.parametrize("route", ["ridge", "search", "lasso"])
@pytest.mark.parametrize("task", TASKS)
def test_a_large_table_of_noise_does_not_drown_a_small_one_on_any_route(task, route):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 5008)).astype(np.float32)
    risk = values[:, :8].sum(axis=1) * (0.5 if task == "classification" else 0.3)
    target, y = as_array(task, outcome(task, risk, rng)[0])

    def markers_found(origins):
        data = StudyData(values, y, np.arange(200), origins=origins)
        options = Method(max_features=8).panel_options(data, target)
        (ranking,) = rank(data, target, options, np.arange(200), [Route("standard", route)], 0)
        return np.count_nonzero(ranking.features < 8)

    assert markers_found(1 * (np.arange(5008) >= 8)) >= max(4, markers_found(None) + 2)


@pytest.mark.slow
@pytest.mark.parametrize(("task", "metric"), [("classification", "auc"), ("regression", "r2")])
def test_trees_do_not_learn_the_site_from_where_centring_puts_the_zeros(task, metric, tmp_path):
    rng, site = np.random.default_rng(0), np.arange(200) % 2
    is_detected = rng.random((200, 40)) < rng.uniform(0.15, 0.5, (2, 40))[site]
    table = pd.DataFrame(is_detected * rng.normal(5, 1, (200, 40))).add_prefix("g")
    columns, options = outcome(task, 3.5 * site - 1, rng)
    table = table.assign(site=np.where(site, "north", "south"), **columns)
    scores = fit(table, tmp_path, batch="site", model="trees", max_features=10, **options).scores
    assert scores["batch-only"][metric]["mean"] > 0.7  # which trees would all but reach
    for name in ("raymeta", "random-forest"):
        assert scores[name][metric]["mean"] < {"auc": 0.65, "r2": 0.1}[metric]


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_sites_in_other_units_are_held_out_inside_the_folds_too(task, tmp_path):
    rng, site = np.random.default_rng(0), np.arange(240) % 4
    values = rng.normal(size=(240, 12))
    has_only_cases = (site == 3) & (task == "classification")
    columns, options = outcome(task, 2 * values[:, 0] + 20 * has_only_cases, rng)
    table = pd.DataFrame(values * (1 + site[:, None] % 2)).add_prefix("g").assign(site=site, **columns)
    result = raymeta.fit(table, **options, batch="site", folds="batch", workers=1, out=tmp_path)
    assert result.panel[0] == "g0"
    metric = {"classification": "auc", "regression": "r2", "survival": "c_index"}[task]
    assert result.scores["raymeta"][metric]["mean"] > (0.4 if task == "regression" else 0.7)
    assert "Inner folds held out whole sites" in (tmp_path / "methods.txt").read_text()

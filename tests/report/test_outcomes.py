"""Fit, cohort report and explain for each kind of outcome, on planted features."""

import re
import shutil

import numpy as np
import pandas as pd
import pytest

import raymeta
from raymeta.analysis.intervals import Sampling
from raymeta.analysis.survival_metrics import concordance
from raymeta.data.outcome_arrays import survival_array
from raymeta.studies.explain.outcomes import SurvivalExplainer

pytestmark = pytest.mark.slow
QUICK = {
    "max_features": 3,
    "evaluations": 1,
    "filter": "f-test",
    "selector": {"evaluations": 0},
    "workers": 1,
}
OUTCOMES = {
    "classes": ({"target": "kind"}, {"model": "logistic", "folds": "batch", "permutations": 2}),
    "numbers": ({"target": "level"}, {"model": "ridge", "folds": 2, "repeats": 2}),
    "survival": ({"time": "days", "event": "death"}, {"model": "cox", "folds": 2, "horizons": [50, 100]}),
}
FIGURES = {
    "classes": {"confusion", "roc", "precision-recall", "calibration", "decision-curve"},
    "numbers": {"predicted-observed", "residuals"},
    "survival": {"risk-groups", "calibration", "horizons", "decision-curve"},
}


def cohort(name, seed, rows=150):
    """g0 drives every outcome, and `twin` follows it. g1 helps."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 6))).add_prefix("g")
    signal = 1.5 * table["g0"] - table["g1"]
    outcome = {
        "classes": {"kind": np.where(signal + rng.logistic(size=rows) > 0, "ill", "well")},
        "numbers": {"level": 1000 * (signal + rng.normal(size=rows))},
        "survival": {"days": 100 * rng.exponential(np.exp(-signal)), "death": 1 * (rng.random(rows) < 0.7)},
    }[name]
    twin, age = table["g1"] + rng.normal(0, 0.9, rows), rng.normal(60, 9, rows)
    return table.assign(twin=twin, age=age, site=np.where(np.arange(rows) % 2, "<North>", "South"), **outcome)


@pytest.fixture(scope="module", params=OUTCOMES)
def study(request, tmp_path_factory):
    name, out = request.param, tmp_path_factory.mktemp(request.param)
    outcome, options = OUTCOMES[name]
    return name, raymeta.fit(
        cohort(name, 0), keep="age", batch="site", out=out, **outcome, **options, **QUICK
    )


def text_of(path):
    return " ".join(re.sub(r"<[^>]*>", " ", path.read_text(encoding="utf-8")).split())


def drawn(folder):
    return {path.stem for path in folder.glob("*.svg")}


def test_the_report_has_the_findings_of_a_paper(study):
    name, result = study
    page, summary = text_of(result.report), result.summary
    extra = {"sites", "permutations"} if name == "classes" else set()
    assert drawn(result.path / "figures") >= FIGURES[name] | {"panel-size"} | extra
    gain = summary["gain_over_kept"][summary["metric"]]
    finding = "does better than" if gain["low"] > 0 else "is not clearly better than"
    assert f"{finding} a linear model of age alone" in page and f"{gain['mean']:+.3f}" in page
    assert "g1 twin (0." in page and "the final model 3 standard search" in page
    assert f"the formula {summary['formula']['scores'][summary['metric']]['mean']:.3f}" in page
    assert ("without &lt;North&gt;" in page and "p = 0.33" in page) == (name == "classes")


def test_the_printed_formula_gives_the_sums_of_its_file(study):
    _, result = study
    printed = re.search(r"<blockquote>[^=]*= (.*)</blockquote>", result.report.read_text(encoding="utf-8"))[1]
    words = printed.replace("\N{MINUS SIGN}", "-").replace("\N{MULTIPLICATION SIGN}", "*").split()
    sample, terms = (
        {"g0": 0.5, "g1": -2.0, "age": 70.0},
        result.formula.query("term in ('value', 'intercept')"),
    )
    expected = terms["coefficient"] @ terms["feature"].map(sample).fillna(1)
    assert pd.eval(" ".join(words), local_dict=sample) == pytest.approx(expected, rel=1e-3)


def test_the_methods_say_what_ran_and_nothing_else(study):
    name, result = study
    methods = (result.path / "methods.txt").read_text(encoding="utf-8")
    said = {
        "classes": ["each of the 2 values of site", "2 permutations", "logistic regression", "ill (n = "],
        "numbers": ["2 outer folds stratified by quantiles", "repeated 2 times", "was R²", "was level"],
        "survival": ["days = 50 and 100", "Cox regression", "censored times", "was Harrell's C"],
    }
    for other, phrases in said.items():
        assert all((phrase in methods) == (other == name) for phrase in phrases)
    assert "chosen by a filter (filter: f-test" in methods and "Every panel included age." in methods
    assert not any(word in methods for word in ("network", "hyperparameters", "lasso path", "imputed"))


def test_a_cohort_gets_a_report_of_its_new_samples(study, tmp_path):
    name, result = study
    new, out = pd.concat([cohort(name, 1, 60), cohort(name, 0)[:20]], ignore_index=True), tmp_path / "new.csv"
    table = raymeta.predict(result, new, out=out, **OUTCOMES[name][0])
    report = tmp_path / "new.report.html"
    assert table.attrs["report"] == str(report) and drawn(tmp_path / "new.figures") == FIGURES[name]
    score = table.attrs["summary"]["scores"]["raymeta"][result.summary["metric"]]["mean"]
    assert f"the final model 60 {score:.3f}" in text_of(report) and "Not scored: 20 samples" in text_of(
        report
    )
    raymeta.predict(result, new, out=out)
    assert [path.name for path in tmp_path.iterdir()] == ["new.csv"]
    report.write_text("mine")
    notes = raymeta.predict(result, new, out=out, **OUTCOMES[name][0]).attrs["notes"]
    assert report.read_text() == "mine" and "left alone" in notes[-1]


@pytest.mark.parametrize("study", ["numbers", "survival"], indirect=True)
def test_explain_finds_the_planted_features(study, tmp_path):
    name, result = study
    copy = shutil.copytree(result.path, tmp_path / "copy")
    adjust = {"adjust": "site"} if name == "survival" else {}
    tables = raymeta.explain(copy, cohort(name, 0), covariate="age", workers=1, **adjust).tables
    importance, tests = tables["importance"], tables["association"].set_index("feature")
    assert importance["feature"].tolist() == ["g0", "g1", "age"] and abs(importance["mean"][2]) < 0.02
    assert set(tests.index[tests["p_adjusted"] < 0.01]) == {"g0", "g1", "twin"}
    assert tests.iloc[:, 0]["g0"] > 0 > tests.iloc[:, 0]["g1"] and np.isnan(tests["p"]["age"])
    own = {"scatters"} if name == "numbers" else {"hazard-ratios", "kaplan-meier"}
    assert drawn(copy / "figures") >= {"importance", "volcano", "heat-map"} | own
    assert ">g0</text>" in (copy / "figures/volcano.svg").read_text(encoding="utf-8")


def test_the_errors_of_survival_average_to_one_less_harrells_c():
    rng = np.random.default_rng(0)
    y, risks = survival_array(rng.random(40) < 0.6, rng.integers(0, 9, 40)), rng.normal(size=(3, 40, 1))
    expected = 1 - np.mean([concordance(y, each[:, 0]) for each in risks])
    assert SurvivalExplainer(y, [], Sampling.of(np.arange(len(y))), 1).errors(
        y, risks
    ).mean() == pytest.approx(expected)

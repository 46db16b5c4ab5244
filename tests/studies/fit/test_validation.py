"""`validate_on`, on two tables and a sheet of labels."""

import numpy as np
import pandas as pd
import pytest

import raymeta

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("undrawn", "small_forests")]
ROWS, TRAINING = 120, 70
QUICK = {"max_features": 3, "evaluations": 1, "filter": "f-test", "selector": {"evaluations": 0}, "folds": 2}
OUTCOMES = {
    "classes": ({"target": "kind"}, "logistic"),
    "numbers": ({"target": "level"}, "ridge"),
    "survival": ({"time": "days", "event": "death"}, "cox"),
}


def study(name):
    """Two genes and age drive the outcome. The proteins are noise."""
    rng = np.random.default_rng(0)
    ids = {"sample": [f"S{number:03}" for number in range(ROWS)]}
    genes = pd.DataFrame(rng.normal(size=(ROWS, 20))).add_prefix("g").assign(**ids)
    proteins = pd.DataFrame(rng.normal(size=(ROWS, 16))).add_prefix("p").assign(**ids)
    age = rng.normal(60, 9, ROWS)
    signal = 2 * genes["g0"] - 1.5 * genes["g1"] + (age - 60) / 20
    outcome = {
        "classes": {"kind": np.where(signal + rng.logistic(size=ROWS) > 0, "ill", "well")},
        "numbers": {"level": signal + rng.normal(size=ROWS)},
        "survival": {"days": 100 * rng.exponential(np.exp(-signal)), "death": 1 * (rng.random(ROWS) < 0.8)},
    }[name]
    cohort = np.where(np.arange(ROWS) < TRAINING, "first", "second")
    sheet = pd.DataFrame(
        {**ids, "age": age, "sex": rng.choice(["f", "m"], ROWS), "cohort": cohort, **outcome}
    )
    return {"genes": genes, "proteins": proteins}, sheet


def fit(name, tables, sheet, path, **options):
    path.mkdir(exist_ok=True)
    sheet.to_csv(path / "sheet.csv", index=False)
    outcome, model = OUTCOMES[name]
    options |= {"labels": path / "sheet.csv", "keep": "age", "validate_on": "cohort=second", "model": model}
    return raymeta.fit(tables, **outcome, **options, **QUICK, workers=1, out=path / "fit")


@pytest.mark.parametrize("name", OUTCOMES)
def test_the_cohort_is_scored_as_predict_scores_it(name, tmp_path):
    tables, sheet = study(name)
    result = fit(name, tables, sheet, tmp_path, subgroups="sex")
    summary, validation = result.summary, result.summary["validation"]
    assert (summary["tested"]["samples"], validation["tested"]["samples"]) == (TRAINING, ROWS - TRAINING)
    assert validation["scores"]["raymeta"][summary["metric"]]["mean"] > 0.65
    assert set(result.panel) == {"age", "g0", "g1"}

    gain = validation["differences"]["kept-only"][summary["metric"]]
    assert list(validation["calibration"]) == ["raymeta", "formula", "kept-only"] and gain["low"] > 0
    (line,) = validation["calibration"]["formula"]
    assert line["slope"]["low"] < 1.3 and line["slope"]["high"] > 0.7

    # The panel uses no protein, so that table is not needed.
    options = {"labels": tmp_path / "sheet.csv", "where": "cohort=second", **OUTCOMES[name][0]}
    table = raymeta.predict(result, {"genes": tables["genes"]}, out=tmp_path / "new.csv", **options)
    for key in ("scores", "calibration", "differences", "subgroups"):
        assert table.attrs["summary"][key] == validation[key]
    assert [part["level"] for part in validation["subgroups"]] == ["f", "m"]
    assert sum(part["samples"] for part in summary["subgroups"]) == TRAINING

    patients = result.read_table("patients.csv").set_index(["characteristic", "level"])
    women = (sheet["sex"][TRAINING:] == "f").sum()
    assert patients.loc[("sex", "f"), "Validation: all"] == f"{women} ({women / (ROWS - TRAINING):.0%})"
    assert (tmp_path / "new.patients.csv").read_bytes() == (result.path / "patients.csv").read_bytes()
    page, methods = (
        result.report.read_text(encoding="utf-8"),
        (result.path / "methods.txt").read_text("utf-8"),
    )
    assert all(f"<h2>{title}</h2>" in page for title in ("Validation", "The patients", "Subgroups"))
    assert all(
        words in methods
        for words in ("cohort=second", "genes (20 in 70", "not penalised", "subgroups of sex", "intercept")
    )


def assert_the_printed_formula_was_scored(result, cohort):
    terms = result.formula.query("term in ('intercept', 'value')")
    values = cohort.assign(intercept=1)[terms["feature"].fillna("intercept")]
    scored = result.read_table("validation/baselines.csv").query("model == 'formula'")
    np.testing.assert_allclose(scored["predicted"], values @ terms["coefficient"].to_numpy(), atol=1e-4)


def test_the_cohort_decides_nothing_and_another_scale_loses_no_fit(tmp_path):
    tables, sheet = study("numbers")
    plain = fit("numbers", tables, sheet, tmp_path / "plain")
    assert_the_printed_formula_was_scored(plain, tables["genes"].merge(sheet)[TRAINING:])
    tables["genes"].iloc[TRAINING:, :20] = 1000 + 100 * tables["genes"].iloc[TRAINING:, :20]
    sheet.loc[TRAINING:, "level"] *= -1
    changed = fit("numbers", tables, sheet, tmp_path / "changed")
    for name in ("predictions.csv", "formula.csv", "model/recipe.json", "model/final/model.json"):
        assert (plain.path / name).read_bytes() == (changed.path / name).read_bytes()
    assert "predict would refuse it" in changed.summary["notes"][-1]
    assert changed.summary["validation"]["scores"]["raymeta"]["r2"]["high"] < 0
    with pytest.raises(raymeta.UserError, match="data"):  # and so the scores of the old cohort do not stay
        fit("numbers", tables, sheet, tmp_path / "plain")

    importance = raymeta.explain(changed, tables, covariate="sex", workers=1).tables["importance"]
    assert importance["feature"][0] == "g0"


def test_a_subgroup_with_too_many_categories_stops_the_fit_before_it_starts(tmp_path):
    tables, sheet = study("numbers")
    sheet["town"] = [f"town {number % 30}" for number in range(ROWS)]
    with pytest.raises(raymeta.UserError, match="'town' has 30 categories"):
        fit("numbers", tables, sheet, tmp_path, subgroups="town", group="none")
    assert not (tmp_path / "fit").exists()

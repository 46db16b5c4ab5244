import shutil
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

import raymeta
from raymeta.analysis.limma import moderated_t
from raymeta.analysis.survival import cox
from raymeta.cli import main
from raymeta.data import DataOptions, load_dataset
from raymeta.engine.plan import Shared
from raymeta.engine.pools import open_workers
from raymeta.engine.runner import run_plan
from raymeta.results.locking import locked
from raymeta.studies.explain import models
from raymeta.studies.explain.expression import differential

pytestmark = pytest.mark.slow

SURVIVAL = {"time": "days", "event": "status", "event_value": "dead"}
QUICK = {"model": "logistic", "evaluations": 1, "folds": 3, "workers": 1}
explain = partial(raymeta.explain, workers=1)


@pytest.fixture(scope="module")
def files(study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("explain")
    for name, table in zip(("data", "clinical"), study, strict=True):
        table.to_csv(folder / f"{name}.csv", index=False)
    sets = {"<b>planted": range(6), "other": range(6, 40)}
    lines = ["\t".join([name, "", *(f"GENE{number}" for number in genes)]) for name, genes in sets.items()]
    (folder / "sets.gmt").write_text("\n".join(lines))
    raymeta.fit(
        folder / "data.csv", "kind", max_features=4, keep="GENE2", repeats=2, out=folder / "fit", **QUICK
    )
    return folder


def everything(files):
    return {"clinical": files / "clinical.csv", "adjust": ["age", "stage"], "gene_sets": files / "sets.gmt"}


@pytest.fixture(scope="module")
def explained(files):
    return explain(files / "fit", files / "data.csv", **SURVIVAL, **everything(files))


def test_planted_features_matter_most_each_to_its_class(explained):
    overall, by_class = (explained.tables[name] for name in ("importance", "importance_by_class"))
    assert set(overall["feature"][:2]) == {"GENE0", "GENE1"}
    assert (overall[["low", "balanced_accuracy_low"]][:2] > 0).all(axis=None)
    leaders = by_class.loc[by_class.groupby("class")["mean"].idxmax()].set_index("class")["feature"]
    assert (leaders["A"], leaders["normal"]) == ("GENE0", "GENE1")


def held_out_of(files):
    dataset = load_dataset(files / "data.csv", DataOptions(target="kind"))
    return models.HeldOut.of(raymeta.open_results(files / "fit"), Shared(dataset), examined=3, seed=0)


def test_the_size_curve_is_the_fits_own(explained, files):
    sizes = raymeta.open_results(files / "fit").read_json("summary.json")["sizes"]
    curve = explained.tables["panel_size"].query("metric == 'auc'")
    assert curve["mean"].tolist() == [each["auc"]["mean"] for each in sizes]


def test_without_that_curve_two_features_are_needed_and_enough(files):
    table = run_plan(models.panel_size(held_out_of(files), []))
    scores = table.query("metric == 'balanced_accuracy'").set_index("size")["mean"]
    assert scores[1] < 0.75 and scores[2] > 0.85


def test_held_out_rows_decide_nothing_about_smaller_panels(files):
    fold = held_out_of(files).folds[0]
    data = fold.table.value
    values, labels = data.values.copy(), data.y.copy()
    values[fold.split.valid[1:]] *= -5
    labels[fold.split.valid] = 0
    before, after = (
        models._shrinking(each, fold.model.value.target, fold.split, [3, 2, 1])[:, 0]
        for each in (data, replace(data, values=values, y=labels))
    )
    np.testing.assert_array_equal(before, after)


def test_a_large_study_is_examined_in_part(files, monkeypatch):
    monkeypatch.setattr(models, "_MOST_FEATURES", 2)
    monkeypatch.setattr(models, "_ROWS", 80)
    held_out = held_out_of(files)
    assert len(held_out.rows) < 100
    importance = run_plan(models.importance(held_out, [0, 1, 2]))["importance"].set_index("feature")
    assert importance["folds"].to_dict() == {"GENE0": 6, "GENE1": 6, "GENE2": 0}
    assert set(run_plan(models.panel_size(held_out, []))["size"]) == {1, 2}


@pytest.mark.ray
def test_workers_change_no_result(explained, files, tmp_path, monkeypatch):
    # Isolated, so that the driver leaves every task to Ray.
    monkeypatch.setattr(
        "raymeta.studies.explain.study.open_workers", lambda *given, isolated: open_workers(*given)
    )
    copy = shutil.copytree(files / "fit", tmp_path / "copy", ignore=shutil.ignore_patterns("explain"))
    found = raymeta.explain(copy, files / "data.csv", workers=2, **SURVIVAL, **everything(files))
    assert all(table.equals(explained.tables[name]) for name, table in found.tables.items())
    assert found.report.read_bytes() == explained.report.read_bytes()


def test_survival_uses_each_patients_tumour(explained, study):
    data, clinical = study
    tumours = data[data["kind"] != "normal"].sort_values("sample")["GENE2"].to_numpy()[:, None]
    expected = cox(
        clinical["days"].to_numpy(), clinical["status"].eq("Dead").to_numpy(), tumours / tumours.std(ddof=1)
    )
    found = explained.tables["survival"].set_index("feature").loc["GENE2"]
    assert found["patients"] == 90 and found["hazard_ratio"] == pytest.approx(np.exp(expected[0]))
    assert max(found["cox_fdr"], found["log_rank_fdr"], found["adjusted_cox_fdr"]) < 1e-4


def test_the_planted_pathway_is_enriched(explained):
    best = explained.tables["pathways"].iloc[0]
    assert best["pathway"] == "<b>planted" and best["fdr"] < 0.05


def test_the_report_is_rebuilt_from_the_folder_alone(explained, files, tmp_path):
    copy = shutil.copytree(
        files / "fit",
        tmp_path / "moved",
        ignore=shutil.ignore_patterns("final", "repeat-*", "figures", "*.html"),
    )
    page = raymeta.write_report(copy).read_bytes()
    assert page == explained.report.read_bytes() and b"<b>planted" not in page
    drawn = {path.stem for path in (copy / "figures").iterdir()}
    assert drawn >= {
        "importance",
        "panel-size",
        "volcano",
        "heat-map",
        "correlation",
        "violins",
        "kaplan-meier",
        "pathways",
    }


def test_the_command_adds_terms_to_limma_and_keeps_earlier_analyses(
    explained, files, study, tmp_path, capsys, undrawn
):
    copy, (data, clinical) = shutil.copytree(files / "fit", tmp_path / "again"), study
    options = ["--data", files / "data.csv", "--clinical", files / "clinical.csv", "--covariate", "age"]
    with pytest.raises(SystemExit) as stop:
        main(list(map(str, ["explain", copy, *options, "--workers", 1])))
    assert stop.value.code == 0 and "Most important: GENE" in capsys.readouterr().out
    folder = raymeta.open_results(copy)
    age = clinical.set_index("barcode").loc[data["sample"].str[:12], ["age"]].to_numpy(dtype=float)
    labels = pd.Index(folder.read_json("summary.json")["classes"]).get_indexer(data["kind"])
    expected = moderated_t(data.filter(like="GENE").to_numpy(), labels, covariates=age)
    np.testing.assert_allclose(folder.read_table("explain/differential.csv")["t"], expected.t.ravel())
    assert folder.read_table("explain/importance.csv").equals(explained.tables["importance"])
    assert "<h2>Survival" in (copy / "report.html").read_text(encoding="utf-8")


def test_the_patient_term_finds_what_differences_between_patients_hide():
    rng = np.random.default_rng(1)
    values = 8 + 3 * np.repeat(rng.normal(size=(15, 30)), 2, axis=0) + rng.normal(0, 0.2, (30, 30))
    values[::2, 0] += 0.6
    data = (
        pd.DataFrame(values)
        .add_prefix("g")
        .assign(kind=["tumour", "normal"] * 15, patient=np.arange(30) // 2)
    )
    dataset = load_dataset(
        data, DataOptions(target="kind", group="patient", positive="tumour", transform="none")
    )
    plain, paired = (
        differential(dataset, patient_term=term, covariates=None).tables["differential"].iloc[0]
        for term in (False, True)
    )
    assert paired["contrast"] == "tumour-normal" and paired["log_fc"] > 0
    assert paired["p_adjusted"] < 0.001 < 0.5 < plain["p_adjusted"]
    with pytest.raises(raymeta.UserError, match="cannot be told"):
        differential(replace(dataset, patients=np.arange(30)), patient_term=True, covariates=None)


def test_a_table_with_categories_gaps_and_its_own_outcomes(study, tmp_path, undrawn, small_forests):
    data, clinical = study
    table = pd.concat(
        [data.iloc[::-1][:90].reset_index(drop=True).iloc[:, [1, 3, -1]], clinical.iloc[:, 1:]], axis=1
    )
    table.loc[:4, "GENE0"], table.loc[7, "kind"] = np.nan, None
    raymeta.fit(table, "kind", max_features="all", drop=["days", "status"], out=tmp_path, **QUICK)
    found = explain(tmp_path, table, adjust="kind", **SURVIVAL)
    assert set(found.tables["importance"]["feature"]) == {"GENE0", "GENE2", "age", "stage"}
    survival = found.tables["survival"].set_index("feature")
    assert survival["patients"].to_dict() == {"GENE0": 84, "GENE2": 89, "age": 89}
    assert survival["adjusted_cox_p"]["GENE2"] < 1e-4 < survival["adjusted_cox_p"]["GENE0"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": "days"}, "without `time` and `event`"),
        ({"targets": "targets.csv"}, "without `gene_sets`"),
        (SURVIVAL | {"event": "stage", "event_value": None}, "never guessed"),
        (SURVIVAL | {"event_value": 1}, "'Alive', 'Dead'"),
        (SURVIVAL | {"time": "dayz"}, "Did you mean 'days'"),
        (SURVIVAL | {"time": "stage"}, "as a number"),
        (SURVIVAL | {"tumour": "normal"}, "at least two events"),
        (SURVIVAL | {"clinical_id": "stage"}, "No ID in the clinical table"),
        (SURVIVAL | {"gene_sets": "nowhere.gmt"}, "does not exist"),
    ],
)
def test_mistakes_are_named_and_change_nothing(explained, files, study, options, message):
    before = explained.report.stat().st_mtime_ns
    with pytest.raises(raymeta.UserError, match=message):
        explain(
            files / "fit", files / "data.csv", clinical=study[1] if "time" in options else None, **options
        )
    assert explained.report.stat().st_mtime_ns == before


def test_other_data_are_refused(files, study):
    with pytest.raises(raymeta.UserError, match="not the data"):
        explain(files / "fit", study[0].assign(GENE5=study[0]["GENE5"] + 0.01))


def test_limma_on_brca_as_it_is_read_matches_r(shared):
    dataset = load_dataset(
        shared / "data/brca/miRNA-Combine-Dataset.xlsx", DataOptions(target="label"), dtype=np.float64
    )
    table = differential(dataset, patient_term=False, covariates=None).tables["differential"]
    expected = pd.read_csv(shared / "reference/limma-brca.csv.gz", index_col=["contrast", "feature"])
    np.testing.assert_allclose(
        table.set_index(["contrast", "feature"]).loc[expected.index], expected, rtol=1e-6
    )


def test_a_folder_in_use_is_refused(files):
    with locked(files / "fit"), pytest.raises(raymeta.UserError, match="Another process"):
        explain(files / "fit", files / "data.csv")


@pytest.fixture
def counts():
    rng = np.random.default_rng(0)
    reads, y = rng.poisson(np.outer(rng.uniform(1, 3, 30), rng.lognormal(2, 2, 60))), np.arange(30) % 2
    return pd.DataFrame(reads).add_prefix("g").assign(age=rng.normal(50 + 20 * y, 2), y=y)


@pytest.mark.parametrize("transform", ["auto", "cpm"])
def test_counts_are_read_again_from_their_decisions(counts, transform):
    first = load_dataset(counts, DataOptions(target="y", transform=transform))
    other = DataOptions(target="y", transform="cpm" if transform == "auto" else "auto")
    assert load_dataset(counts, other).hash != first.hash
    assert load_dataset(counts, other, earlier=first.describe()).hash == first.hash


@pytest.mark.usefixtures("undrawn", "small_forests")
def test_a_processor_whose_logarithms_differ_accepts_the_same_data(counts, tmp_path, monkeypatch):
    folder = raymeta.fit(counts, "y", max_features=2, out=tmp_path, **QUICK)
    assert "estimated from the training samples" in (tmp_path / "methods.txt").read_text(encoding="utf-8")
    log2 = np.log2
    monkeypatch.setattr(np, "log2", lambda x: np.nextafter(log2(x), np.inf))
    assert load_dataset(counts, DataOptions(target="y")).hash != folder.study["data_hash"]
    assert len(explain(folder, counts).tables["differential"]) == 61
    with pytest.raises(raymeta.UserError, match="not the data"):
        explain(folder, counts.assign(g7=counts["g7"] + 1))

"""Folders that releases wrote, from simulated data and without their reports. Never regenerate them."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import raymeta

RELEASED = sorted((Path(__file__).parent / "released").iterdir())
FORMAT_2 = RELEASED[1]


@pytest.fixture(params=[each for each in RELEASED if (each / "fit").is_dir()], ids=lambda folder: folder.name)
def released(request):
    return request.param


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["fit", "compare"])
def test_the_report_is_rebuilt(released, kind, tmp_path):
    folder = shutil.copytree(released / kind, tmp_path / kind)
    assert raymeta.status(folder).state == "finished"
    assert "<svg" in raymeta.write_report(folder).read_text()


def test_the_model_predicts_as_it_did(released):
    now = raymeta.predict(released / "fit", released / "samples.csv")
    then = pd.read_csv(released / "predicted.csv", dtype={"sample": str})
    pd.testing.assert_frame_equal(now, then, check_dtype=False, atol=1e-6)


@pytest.mark.slow
def test_a_process_that_has_fitted_nothing_can_predict():
    command = [sys.executable, "-m", "raymeta", "predict", FORMAT_2 / "fit", FORMAT_2 / "samples.csv"]
    assert subprocess.run(command, capture_output=True, text=True).stdout.startswith("sample,predicted,")


def test_a_study_of_an_earlier_release_is_not_mixed_with_new_runs(tmp_path):
    folder = shutil.copytree(RELEASED[0] / "compare", tmp_path / "compare")
    runs = (folder / "runs.csv").read_bytes()
    with pytest.raises(raymeta.UserError, match=r"by raymeta 0\.\d.*cannot be resumed or extended"):
        raymeta.compare("de", "sphere", out=folder, workers=1)
    assert (folder / "runs.csv").read_bytes() == runs


@pytest.mark.parametrize("outcome", ["number", "survival"])
def test_the_models_of_other_outcomes_predict_as_they_did(outcome):
    """Between them they hold every kind of member: linear, trees and networks."""
    now = raymeta.predict(FORMAT_2 / outcome, FORMAT_2 / "samples.csv")
    then = pd.read_csv(FORMAT_2 / f"{outcome}-predicted.csv")
    pd.testing.assert_frame_equal(now, then, check_dtype=False, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(("name", "strongest"), [("fit", None), ("number", "m2"), ("survival", "m4")])
def test_a_fit_with_the_default_model_is_explained_and_reported(name, strongest, tmp_path, undrawn):
    folder = shutil.copytree(FORMAT_2 / name, tmp_path / name)
    found = raymeta.explain(folder, FORMAT_2 / "patients.csv", workers=1)
    ranked = found.tables["importance"]["feature"].tolist()
    assert set(ranked) == set(raymeta.open_results(folder).read_json("summary.json")["panel"])
    assert strongest in (None, ranked[0])
    assert "figures/importance.svg" in found.report.read_text()


@pytest.mark.slow
def test_a_fit_whose_folds_shared_one_transform_is_explained_as_it_was(tmp_path, undrawn):
    folder = raymeta.open_results(shutil.copytree(FORMAT_2 / "counts", tmp_path / "counts"))
    then = folder.read_table("explain/importance.csv")
    now = raymeta.explain(folder, RELEASED[0] / "counts.csv", workers=1).tables["importance"]
    values = ["feature", "folds", "mean", "balanced_accuracy"]  # their intervals are made anew
    pd.testing.assert_frame_equal(now[values], then[values], check_dtype=False, atol=1e-6)
    assert "estimated from all samples" in (folder.path / "methods.txt").read_text(encoding="utf-8")


def test_an_earlier_comparison_has_no_test_over_problems(released):
    ranks = raymeta.open_results(released / "compare").read_table("tables/ranks.csv")
    assert ranks["mean_rank"].notna().all() and ranks[["signed_rank_holm", "outcome"]].isna().all(axis=None)


@pytest.mark.slow
def test_a_fit_on_counts_beside_a_covariate_predicts_and_is_explained_as_it_was(tmp_path, undrawn):
    folder = raymeta.open_results(shutil.copytree(FORMAT_2 / "reads", tmp_path / "reads"))
    now = raymeta.predict(folder, pd.read_csv(FORMAT_2 / "reads.csv").drop(columns="y")[:12])
    then = pd.read_csv(FORMAT_2 / "reads-predicted.csv", dtype={"sample": str, "predicted": str})
    pd.testing.assert_frame_equal(now, then, check_dtype=False, atol=1e-5)
    columns = ["feature", "mean"]
    then = folder.read_table("explain/importance.csv")[columns]
    now = raymeta.explain(folder, FORMAT_2 / "reads.csv", workers=1).tables["importance"][columns]
    pd.testing.assert_frame_equal(now, then, check_dtype=False, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["number", "survival"])
def test_data_that_are_now_grouped_otherwise_are_known_by_their_predictions(name, tmp_path, undrawn):
    folder = raymeta.open_results(shutil.copytree(FORMAT_2 / name, tmp_path / name))
    summary = json.loads((folder.path / "summary.json").read_text(encoding="utf-8"))
    summary["input_hash"] = "of another grouping"
    summary["reading"]["groups"] -= 1
    folder.write_json("summary.json", summary)
    table = pd.read_csv(FORMAT_2 / "patients.csv")
    assert "reads the data differently" in " ".join(raymeta.explain(folder, table, workers=1).notes)
    table[summary["panel"]] = table[summary["panel"]].to_numpy()[::-1]
    with pytest.raises(raymeta.UserError, match="not the data"):
        raymeta.explain(folder, table, workers=1)

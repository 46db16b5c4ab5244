"""Fits of format 1, whose data this release would read differently, open whole."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import raymeta
from raymeta.data.decisions import Decision

OLD = Path(__file__).parent / "released" / "format-1"


def opened(name, tmp_path):
    return raymeta.open_results(shutil.copytree(OLD / name, tmp_path / name))


def test_notes_become_decisions_and_the_files_stay_as_they_are():
    folder = raymeta.open_results(OLD / "counts")
    reading = folder.read_json("summary.json")["reading"]
    decisions = [Decision(**each) for each in reading["decisions"]]
    assert [each.summary for each in decisions] == reading["notes"]
    [transform] = [each for each in decisions if each.choice == "counts"]
    assert (transform.topic, transform.details["size"]) == ("transform", 3303)
    assert (folder.study["format"], reading["task"]) == (3, "classification")
    assert json.loads((OLD / "counts/study.json").read_text())["format"] == 1


@pytest.mark.slow
def test_a_fit_with_leaks_and_ungrouped_replicates_is_still_explained(tmp_path):
    folder, data = opened("replicates", tmp_path), pd.read_csv(OLD / "replicates.csv")
    with pytest.raises(raymeta.UserError, match="drop='stage'"):
        raymeta.inspect(data, target="status")
    before = folder.read_table("explain/importance.csv")
    assert "Kaplan" in raymeta.write_report(folder).read_text()
    found = raymeta.explain(folder, OLD / "replicates.csv", workers=1)
    assert found.tables["importance"]["feature"].tolist() == before["feature"].tolist()
    assert any("groups: 48 then, 24 now" in note for note in found.notes)
    assert set(raymeta.predict(folder, data.drop(columns="status"))["predicted"]) >= {"AD", "CN"}
    with pytest.raises(raymeta.UserError, match="not the data"):
        raymeta.explain(folder, data[::-1], workers=1)


@pytest.mark.slow
def test_a_fit_on_counts_is_explained_and_predicts(tmp_path, undrawn):
    folder, data = opened("counts", tmp_path), pd.read_csv(OLD / "counts.csv")
    assert len(raymeta.explain(folder, data, workers=1).tables["differential"]) == 60
    assert (
        raymeta.predict(folder, data.drop(columns="y"))["predicted"] == data["y"].astype(str)
    ).mean() > 0.9
    with pytest.raises(raymeta.UserError, match="not the data"):
        raymeta.explain(folder, data.assign(g50=data["g50"] + 1))


@pytest.mark.slow
def test_a_fit_without_an_input_hash_knows_its_data_by_its_predictions(tmp_path, undrawn):
    folder, data = opened("replicates", tmp_path), pd.read_csv(OLD / "replicates.csv")
    path = folder.path / "summary.json"
    summary = json.loads(path.read_text())
    del summary["input_hash"]
    path.write_text(json.dumps(summary))
    assert raymeta.explain(folder, data, workers=1).tables["differential"]["feature"].nunique() == 9
    with pytest.raises(raymeta.UserError, match="fit them again"):
        raymeta.explain(folder, data.assign(**{f"m{each}": -data[f"m{each}"] for each in range(8)}))


@pytest.mark.slow
def test_a_comparison_on_data_is_reported(tmp_path):
    folder = opened("select", tmp_path)
    assert folder.study["settings"]["data"]["task"] == "auto"
    assert "<svg" in raymeta.write_report(folder).read_text()

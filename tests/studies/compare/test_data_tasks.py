import json
import sys

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import raymeta
from raymeta import DataTask, MetaSearchCV, NetworkClassifier, PanelSelector, Real, UserError
from raymeta.analysis.resampled import corrected_t_test
from raymeta.analysis.stability import nogueira
from raymeta.cli import main
from raymeta.studies.compare.data_benchmarks import TaskSet
from raymeta.studies.compare.data_runs import DataRun
from raymeta.studies.compare.data_tasks import named_task


def table(rows=80, features=12, signal=2.5, seed=0):
    """Only g0 and g1 carry the class. Each patient has two rows."""
    rng = np.random.default_rng(seed)
    labels = np.arange(rows) // 2 % 2
    values = rng.normal(size=(rows, features))
    values[:, :2] += signal * labels[:, None]
    values[3, 5] = np.nan
    frame = pd.DataFrame(values).add_prefix("g").assign(site=rng.choice(["north", "south", "east"], rows))
    return frame.assign(label=np.array(["no", "yes"])[labels], patient=[f"p{n // 2}" for n in range(rows)])


READING = {"target": "label", "group": "patient"}


@pytest.mark.slow
def test_the_three_tasks_find_a_planted_signal(tmp_path):
    options = {"runs": 2, "evaluations": 12, "max_features": 3, "workers": 1, **READING}
    folder = raymeta.compare("de", "select,tune,weights", data=table(), out=tmp_path, **options)
    runs = folder.read_table("runs.csv")
    assert list(runs.query("problem == 'weights'")["optimizer"].unique()) == ["de", "sgd", "adam", "random"]
    assert set(runs.query("problem != 'weights'")["optimizer"]) == {"de", "random"}
    assert set(runs.query("optimizer in ['de', 'random']")["evaluations"]) == {12}
    assert runs.query("problem != 'weights'")["balanced_accuracy"].mean() > 0.85
    assert runs["panel_size"].between(1, 3).all() and runs.groupby("run")["seed"].nunique().max() == 1

    solutions = folder.read_table("solutions.csv").groupby("problem")["solution"].first().map(json.loads)
    assert {"g0", "g1"} & set(solutions["select"]) and "learning_rate" in solutions["tune"]
    stability = folder.read_table("tables/held_out.csv").groupby("problem")["stability"].count()
    assert stability["select"] == 2 and stability["tune"] == stability["baseline"] == 0
    assert set(folder.read_table("tables/summary.csv")["measure"]) == {"held-out balanced accuracy"}
    assert folder.read_table("baselines.csv")["balanced_accuracy"].mean() > 0.85
    assert "corrected resampled t-test" in (tmp_path / "report.html").read_text()


@pytest.mark.slow
@pytest.mark.parametrize(("metric", "least"), [("r2", 0.6), ("c_index", 0.7)])
def test_the_tasks_run_on_numbers_and_on_survival(tmp_path, metric, least):
    data = table().drop(columns="label")
    data["y"] = 100 + data["g0"] + data["g1"] + np.random.default_rng(1).normal(size=80)
    outcome = {"target": "y"}
    if metric == "c_index":
        data["dead"], outcome = np.arange(80) % 4 > 0, {"time": "y", "event": "dead"}
    options = {"runs": 2, "evaluations": 12, "max_features": 3, "workers": 1, "group": "patient", **outcome}
    folder = raymeta.compare("de", "select,tune,weights", data=data, out=tmp_path / "study", **options)
    held_out = folder.read_table("tables/held_out.csv").set_index("problem")
    assert (held_out.loc[["select", "tune", "baseline"], metric] > least).all()
    assert (held_out["low"] < held_out[metric]).all() and held_out["optimizer"]["baseline"].size == 2
    with pytest.raises(UserError, match="NetworkClassifier is not for"):
        raymeta.compare("de", DataTask(NetworkClassifier()), data=data, out=tmp_path / "other", **options)


@pytest.mark.slow
def test_noise_scores_at_chance_and_the_test_is_the_corrected_one(compare):
    data = table(features=300, signal=0)
    folder = compare("ga", "select", data=data, runs=6, max_features=10, test_share=0.25, **READING)
    scores = folder.read_table("runs.csv").pivot(index="run", columns="optimizer", values="balanced_accuracy")
    tests = folder.read_table("tables/tests.csv")
    assert 0.3 < scores["ga"].mean() < 0.65
    assert tests["corrected_t_p"][0] == pytest.approx(
        corrected_t_test(scores["ga"] - scores["random"], 0.25).p
    )
    held_out = folder.read_table("tables/held_out.csv")
    assert list(held_out["optimizer"]) == ["ga", "random", "logistic", "filter-logistic"]
    assert (held_out["low"] < 0.5).all() and (held_out["high"] > 0.5).all()
    assert not tests.filter(like="rank").shape[1]
    panels = folder.read_table("solutions.csv").query("optimizer == 'ga'")["solution"].map(json.loads)
    assert held_out["stability"][0] == pytest.approx(nogueira(panels, 301)) and held_out["stability"][0] < 0.5


@pytest.mark.parametrize("name", ["select", "tune", "weights"])
def test_held_out_rows_decide_nothing(name):
    tasks = TaskSet(table(), READING, 4, 0.3)
    whole, split = tasks.tables.whole.value, tasks.fold(1).outer
    assert len(split.valid) == 24 and not set(whole.groups[split.train]) & set(whole.groups[split.valid])

    def run():
        task = named_task(name, 4, tasks.target)
        return DataRun(task, raymeta.optimizers.resolve("de"), 8, 1, split).whole(whole, tasks.facts.value)

    before = run()
    whole.values[split.valid, :12] *= -50
    whole.y[split.valid] = whole.y[split.valid][::-1]
    after = run()
    assert (list(before.curve), before.solution) == (list(after.curve), after.solution)
    assert before.columns["auc"] != after.columns["auc"]


def test_tasks_with_their_own_estimators(compare):
    network = NetworkClassifier((3,), epochs=0, evaluations=90)
    tasks = [
        DataTask(
            PanelSelector(2, fitness="naive-bayes", evaluations=40),
            classifier="naive-bayes",
            balance="adasyn",
        ),
        DataTask(MetaSearchCV(LogisticRegression(), {"C": Real(0.1, 10)}, evaluations=3, cv=2), name="C"),
        DataTask(network, name="half", training_share=0.5, metric="accuracy"),
    ]
    optimizers = "gmvo,sgd:epochs=4:patience=null"
    folder = compare(optimizers, tasks, data=table(), runs=1, evaluations=None, keep="g7", **READING)
    spent = folder.read_table("runs.csv").set_index(["problem", "optimizer"])["evaluations"]
    assert list(spent[:, "gmvo"]) == [40, 3, 90] and spent["half", "sgd:epochs=4:patience=null"] == 4
    assert "g7" in folder.read_table("solutions.csv")["solution"][0]
    network.hidden = (4,)
    with pytest.raises(UserError, match="source of half"):
        compare(optimizers, tasks, data=table(), runs=1, evaluations=None, keep="g7", **READING)


def test_a_fixed_panel_is_all_that_tasks_see(compare):
    folder = compare("de", "select", data=table(), runs=1, features=["g4", "site", "g1"], **READING)
    assert set(json.loads(folder.read_table("solutions.csv")["solution"][0])) <= {"g1", "g4", "site"}
    assert set(folder.read_table("runs.csv")["dim"]) == {3}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"optimizers": "adam:rate=1"}, "adam parameter 'rate'"),
        ({"optimizers": "adam:learning_rate=-1"}, "learning_rate"),
        ({"test_share": 0.9}, "`test_share`"),
        ({"max_features": "many"}, "`max_features`"),
        ({"data": table(rows=16)}, "test_share=0.25"),
        ({"keep": ["g1", "g2"], "max_features": 1}, "kept"),
        ({"problems": PanelSelector()}, "DataTask"),
    ],
)
def test_bad_tasks_are_refused(compare, tmp_path, options, message):
    with pytest.raises(UserError, match=message):
        compare(**{"optimizers": "de", "problems": "weights", "data": table(), **READING} | options)
    assert not (tmp_path / "study").exists()


@pytest.mark.slow
def test_several_tables_are_ranked_together_under_a_fitness_of_ones_own(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    table().to_csv("first.csv", index=False)
    table(features=8, seed=1).rename(columns={"label": "kind"}).to_csv("second.csv", index=False)
    source = "def loss(X, y, mask):\n    return 7 + mask[2:].sum() - mask[:2].sum()\n"
    (tmp_path / "planted.py").write_text(source)
    command = (
        "compare --optimizers gwo:transfer=s1,de:transfer=v2 --problems wrapper --fitness planted:loss "
        "--data first.csv --data second.csv:kind --target label --group patient "
        "--runs 2 --evaluations 600 --workers 1 --out study"
    )
    with pytest.raises(SystemExit, match="0"):
        main(command.split())
    folder = raymeta.open_results("study")
    assert "Over 2 problems" in capsys.readouterr().out
    best = folder.read_table("runs.csv").query("optimizer == 'de:transfer=v2'")
    assert list(best["problem"].unique()) == ["first: wrapper", "second: wrapper"] and set(best["best"]) == {
        5
    }
    held_out = folder.read_table("tables/held_out.csv")
    assert list(held_out["problem"].unique()[[1, 3]]) == ["first: baseline", "second: baseline"]
    assert "Data second" in (tmp_path / "study" / "report.html").read_text()
    (tmp_path / "planted.py").write_text(source.replace("7", "88"))
    del sys.modules["planted"]
    with pytest.raises(SystemExit, match="2"):
        main(command.split())


@pytest.mark.parametrize(
    ("data", "message"),
    [
        ([table(), table()], "table 1 and table 2 hold the same data"),
        ({"a": table(), "b": table().drop(columns="label")}, "In b: .*label"),
        ({"a": table(), "b": {"data": table().drop(columns="label"), "target": "g2"}}, "separately"),
        ([], "no table"),
    ],
)
def test_tables_that_cannot_be_ranked_together(compare, data, message):
    with pytest.raises(UserError, match=message):
        compare("de", "select", data=data, **READING)

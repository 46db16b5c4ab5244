"""The files in a search's folder: the page, trials.csv and summary.json."""

import html
import json
import logging
import math
import re
import subprocess
import sys
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.svm import SVC

from raymeta import (
    Categorical,
    Integer,
    MetaSearchCV,
    NetworkClassifier,
    Real,
    Search,
    minimize,
    open_results,
    status,
    write_report,
)
from raymeta.cli import main
from raymeta.report.drawing import Scale
from raymeta.search import live_report
from raymeta.tune import panel, vector

SPACE = {"x": Real(0, 1), "rate": Real(1e-4, 1, log=True), "idle": Integer(1, 99)}


def loss(settings):
    return (settings["x"] - 0.4) ** 2 + (math.log10(settings["rate"]) + 2) ** 2


def text_of(folder):
    page = (folder / "report.html").read_text()
    return html.unescape(re.sub(r"<style>.*?</style>|<[^>]*>", " ", page, flags=re.S))


def summary_of(folder):
    return json.loads((folder / "summary.json").read_text(), parse_constant=pytest.fail)


def figures_of(folder):
    """Each must be well-formed."""
    files = sorted(folder.glob("figures/*.svg"))
    assert not any(re.search(r'="[^"]*(nan|inf)', file.read_text()) for file in files)
    return {file.stem for file in files if ElementTree.parse(file)}


@pytest.mark.parametrize("mode", ["min", "max"])
def test_a_finished_search_has_its_three_files(tmp_path, mode):
    search = Search(SPACE, evaluations=25, mode=mode, out=tmp_path)
    while trial := search.ask():
        search.tell(trial, trial.sign * loss(trial.parameters))
    assert summary_of(tmp_path) == {
        "best": {"parameters": search.best.parameters, "value": search.best.value},
        "recommended": {"parameters": search.recommended.parameters, "value": search.recommended.value},
        "importances": search.importances(),
    }
    trials = pd.read_csv(tmp_path / "trials.csv")
    assert trials["value"].tolist() == pytest.approx(search.history.values)
    assert trials["param_rate"].tolist() == pytest.approx(
        [each["rate"] for each in search.history.parameters]
    )
    assert figures_of(tmp_path) == {"progress", "importances", "effects", "parallel-coordinates"}
    assert repr(search.best.parameters) in text_of(tmp_path)
    assert status(tmp_path).state == "finished"
    assert len(open_results(tmp_path).read_table("trials.csv")) == 25


@pytest.mark.parametrize(("centre", "edge"), [(0.5, None), (2, "upper"), (-1, "lower")])
def test_a_best_value_at_an_edge_is_pointed_out(tmp_path, centre, edge):
    minimize(lambda settings: (settings["x"] - centre) ** 2, {"x": Real(0, 1)}, evaluations=15, out=tmp_path)
    assert re.findall(r"The best x, \S+ lies at the (\w+) edge", text_of(tmp_path)) == (
        [edge] if edge else []
    )


def test_curves_failures_and_the_command(tmp_path):
    search = Search(SPACE, "random", evaluations=20, steps=8, out=tmp_path)
    while trial := search.ask():
        trial.details = {"command": ["train", "--name", f"run {trial.number}"], "output": "logs/first.log"}
        step = 1
        while search.report(trial, loss(trial.parameters) + 1 / step):
            step += 1
        search.tell(trial, error=MemoryError("too wide") if trial.number % 7 == 3 else None)
    text = text_of(tmp_path)
    assert f"train --name 'run {search.best.number}'" in text
    assert re.search(r"3\s+MemoryError: too wide\s+Trial 3: x=.*logs/first.log", text)
    assert "curves" in figures_of(tmp_path)
    assert pd.read_csv(tmp_path / "trials.csv")["steps"].tolist() == [len(t.curve) for t in search.history]


def test_the_front_is_drawn_and_marked(tmp_path):
    result = minimize(
        lambda x: (x[0] ** 2, (x[0] - 1) ** 2 + x[1]), [(0, 2)] * 2, "nsga2", evaluations=60, out=tmp_path
    )
    assert "front" in figures_of(tmp_path)
    marked = pd.read_csv(tmp_path / "trials.csv").query("on_front")["number"]
    assert set(marked) == {trial.number for trial in result.front}


def test_users_text_stays_text(tmp_path):
    name = "<script>alert(1)</script>\x01"
    minimize(
        lambda s: len(s[name]) + s["$x$"],
        {name: ["=1+1", "</svg>&"], "$x$": Real(0, 1)},
        evaluations=9,
        out=tmp_path,
    )
    assert "<script>" not in (tmp_path / "report.html").read_text()
    assert figures_of(tmp_path)
    assert set(pd.read_csv(tmp_path / "trials.csv")[f"param_{name}"]) == {"'=1+1", "</svg>&"}


@pytest.mark.parametrize(
    "space",
    [
        [
            {"kernel": ["linear"], "C": [1]},
            {"kernel": ["rbf", "poly"], "C": Real(0.1, 9), "gamma": Real(0, 1)},
        ],
        [{"a": Real(0, 1)}, {"b": Integer(1, 9)}, {"c": [1]}],
        {"depth": Categorical([None, Integer(1, 30)]), "sizes": [(8,), (8, 4)], "flag": [True, False]},
        {"model": [SVC(C=1), SVC(C=2), math.sin], "fixed": Real(1, 1), "half": Real(0, 1, step=0.3)},
        {"a": stats.loguniform(1e-3, 1), "b": stats.norm(), "c": stats.poisson(3), "d": stats.zipf(3)},
        {"weights": vector([(0, 1)] * 2), "net": {"depth": Integer(1, 3)}},
        {"genes": panel(list("abcdef"), 2)},
        [(0, 1)] * 201,
    ],
)
def test_every_kind_of_space_has_a_report_and_a_study(tmp_path, space):
    search, rng = Search(space, "de", evaluations=12, out=tmp_path), np.random.default_rng(0)
    while trial := search.ask():
        search.tell(trial, rng.random())
    write_report(tmp_path)
    assert summary_of(tmp_path)["best"]["value"] == search.best.value
    assert "progress" in figures_of(tmp_path)
    assert search.to_optuna().best_trial.number == search.best.number


@pytest.mark.parametrize(
    "values",
    [
        [],
        [math.nan] * 3,
        [1.0],
        [2.0] * 9,
        [math.inf] * 2,
        [-math.inf, 1, 2],
        [1e308, -1e308, 0],
        [0, 5e-324] * 5,
    ],
)
def test_any_results_have_a_report(tmp_path, values):
    search = Search(SPACE, "random", out=tmp_path)
    for value in values:
        trial = search.ask()
        search.report(trial, value)
        search.report(trial, value)
        search.tell(trial)
    search.ask()
    write_report(tmp_path)
    figures_of(tmp_path)
    assert (summary_of(tmp_path)["best"] is None) == all(map(math.isnan, values))
    assert len(pd.read_csv(tmp_path / "trials.csv")) == len(values) + 1


def test_the_report_follows_a_running_search_only_now_and_then(tmp_path, monkeypatch, capsys):
    now = [0.0]
    monkeypatch.setattr(live_report.time, "monotonic", lambda: now[0])
    search = Search(SPACE, "random", evaluations=10, out=tmp_path)
    rows = []
    for _ in range(5):
        now[0] += 0.6 * live_report.LEAST_PAUSE
        search.tell(search.ask(), now[0])
        rows.append(len(pd.read_csv(tmp_path / "trials.csv")) if (tmp_path / "trials.csv").exists() else 0)
    assert rows == [0, 2, 2, 4, 4]
    main_says = []
    for command in ("report", "status"):
        with pytest.raises(SystemExit):
            main([command, str(tmp_path)])
        main_says.append(capsys.readouterr().out)
    assert "Of 5 trials so far" in text_of(tmp_path)
    assert "running, 50% done" in main_says[1] and "5 of 10" in main_says[1]
    search.close()
    assert status(tmp_path).state == "stopped"


def test_a_report_that_cannot_be_written_does_not_end_the_search(tmp_path, caplog):
    (tmp_path / "events.jsonl").touch()
    (tmp_path / "figures").touch()
    with caplog.at_level(logging.WARNING):
        assert minimize(loss, SPACE, "random", evaluations=5, out=tmp_path).nfev == 5
    assert "is not up to date" in caplog.text


@pytest.mark.slow
def test_a_search_that_is_left_open_gets_its_report_at_exit(tmp_path):
    program = "import raymeta; s = raymeta.Search([(0, 1)], 'random', out='.'); s.tell(s.ask(), 0.25)"
    subprocess.run([sys.executable, "-c", program], cwd=tmp_path, check=True)
    assert summary_of(tmp_path)["best"]["value"] == 0.25


@given(st.floats(-1e300, 1e300), st.floats(0, 1e300), st.booleans())
def test_ticks_lie_on_their_axis_and_differ(low, width, log):
    scale = Scale("", low, low + width, log and low > 0)
    shares, texts = zip(*scale.ticks(), strict=True)
    assert all(0 < share < 1 for share in shares)
    assert len(set(texts)) == len(texts) <= 12


def test_a_search_of_networks_shows_its_scores_curves_and_choice(tmp_path):
    X = np.random.default_rng(0).normal(size=(40, 3))
    space = {"learning_rate": Real(1e-3, 0.1, log=True)}
    search = MetaSearchCV(
        NetworkClassifier(epochs=5), space, evaluations=4, cv=2, random_state=0, out=tmp_path
    )
    search.set_params(refit=lambda results: results["mean_test_score"].argmin()).fit(X, X[:, 0] > 0)
    assert summary_of(tmp_path)["best"]["value"] == search.cv_results_["mean_test_score"].max()
    assert f"Refitted: trial {search.best_index_}" in text_of(tmp_path)
    assert "curves" in figures_of(tmp_path)

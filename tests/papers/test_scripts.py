"""Each paper's script, on a small table with a planted answer."""

import json
import re
from unittest.mock import patch

import pytest

import raymeta
from raymeta.report import writer
from raymeta.report.figures import to_svg

pytestmark = pytest.mark.slow


def part(folder, name):
    return raymeta.open_results(folder / name)


def balanced_accuracies(folder):
    scores = folder.read_json("summary.json")["scores"]
    return {model: each["balanced_accuracy"]["mean"] for model, each in scores.items()}


def check_overview(folder, *figures):
    """It has these figures, which can be drawn, and every link leads to a file."""
    with patch.object(writer, "to_svg", to_svg):
        raymeta.write_report(folder)
    links = set(re.findall(r'href="([^"#]+)"', (folder / "report.html").read_text(encoding="utf-8")))
    assert {f"figures/{name}.svg" for name in figures} <= links
    assert any(link.endswith("/report.html") for link in links)
    assert all((folder / link).is_file() for link in links)


def test_ahala(run_job, planted, tmp_path):
    assert run_job("ahala", planted(), "--evaluations 2 --suite cec2021-f1") == 0
    classifiers = part(tmp_path, "classifiers")
    assert sorted(classifiers.read_json("summary.json")["panel"]) == ["g0", "g1", "g2", "g3"]
    scores = balanced_accuracies(classifiers)
    assert min(scores[name] for name in ("raymeta", "CFS, SVM", "CFS, random forest")) > 0.85

    tuners = part(tmp_path, "tuners")
    runs = tuners.read_table("runs.csv")
    assert set(runs["optimizer"]) == {
        "ahala",
        "ala",
        "hill-climbing",
        "de",
        "ga",
        "gwo",
        "woa",
        "ssa",
        "random",
    }
    assert set(runs["evaluations"]) == {2} and set(runs["panel_size"]) == {4}
    for settings in map(json.loads, tuners.read_table("solutions.csv")["solution"]):
        assert 64 <= settings["width"] <= 512 and 16 <= settings["batch_size"] <= 128
    assert set(part(tmp_path, "cec2021").read_table("runs.csv")["dim"]) == {20}
    check_overview(tmp_path, "classifiers-scores")


def test_pso_ann(run_job, planted, tmp_path):
    assert run_job("pso_ann", planted(effect=6), "--epochs 12") == 0
    networks = part(tmp_path, "networks")
    summary = networks.read_json("summary.json")
    assert len(summary["panel_sizes"]) == 12
    assert set(summary["panel"]) <= {"g0", "g1", "g2", "g3"}
    assert balanced_accuracies(networks)["Dense (class costs)"] > 0.8
    assert list(networks.read_table("selection.csv").query("part == 'final'")["evaluations"]) == [
        100,
        200,
        300,
    ]
    check_overview(tmp_path, "networks-scores", "networks-panel-size")


def test_lgwo_bp_on_omics(run_job, planted, tmp_path):
    assert (
        run_job("lgwo_bp", planted(features=120, signals=30), "--only classifiers --only hidden --epochs 60")
        == 0
    )
    classifiers = part(tmp_path, "classifiers")
    summary = classifiers.read_json("summary.json")
    assert set(summary["panel"]) == {f"g{column}" for column in range(30)}
    scores = balanced_accuracies(classifiers)
    assert {"GWO-BP", "BP", "Random forest", "MLP", "SVM"} < set(summary["panel_sizes"])
    assert min(scores[name] for name in summary["panel_sizes"]) > 0.85
    assert part(tmp_path, "hidden").read_table("runs.csv")["problem"].nunique() == 5
    check_overview(tmp_path, "classifiers-scores", "hidden-sweep")


def test_lgwo_on_its_functions(run_job, planted, tmp_path):
    assert run_job("lgwo_bp", planted(), "--only functions --function-runs 1 --function-evaluations 600") == 0
    errors = (
        part(tmp_path, "functions")
        .read_table("runs.csv")
        .pivot(index="problem", columns="optimizer")["error"]
    )
    assert errors.shape == (18, 11)
    assert errors["lgwo"].iloc[0] < errors["gwo"].iloc[0] < errors["random"].iloc[0]  # the sphere
    check_overview(tmp_path)


def test_gmvo(run_job, planted, tmp_path):
    assert run_job("gmvo", planted(features=20), "--share 100 --share 50 --evaluations 1000") == 0
    runs = part(tmp_path, "weights").read_table("runs.csv")
    assert list(runs["problem"].unique()) == ["50% of the training rows", "100% of the training rows"]
    assert {"GMVO", "MVO", "SGDM", "Adam", "CSA-ADAM", "BAS-ADAM"} < set(runs["optimizer"])
    assert set(runs["panel_size"]) == {17}
    assert runs.query("optimizer == 'GMVO'")["accuracy"].mean() > 0.8
    check_overview(tmp_path, "weights-sweep")


def test_hgdbo_stands_beside_a_random_mask_of_its_size(run_job, planted, tmp_path):
    assert run_job("hgdbo", planted(features=30, signals=1, effect=5), "--evaluations 300") == 0
    runs = part(tmp_path, "selection").read_table("runs.csv").query("optimizer == 'HGDBO'")
    (control,) = tmp_path.glob("selection-random-mask-*")
    masks = raymeta.open_results(control).read_table("runs.csv")
    assert set(masks["panel_size"]) == {round(runs["panel_size"].mean())}
    assert list(masks["seed"]) == list(runs["seed"])  # the same splits
    assert runs["accuracy"].mean() > max(0.9, masks["accuracy"].mean())
    assert "random mask" in (tmp_path / "report.html").read_text(encoding="utf-8")
    check_overview(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--only wieghts", "Did you mean 'weights'"),
        ("--drop absent", "absent"),
        ("--classes normal", "class"),
    ],
)
def test_a_mistake_gives_a_message_and_writes_nothing(run_job, planted, tmp_path, capsys, options, message):
    assert run_job("gmvo", planted(), options) == 2
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())


def test_more_runs_extend_a_job_and_other_changes_are_refused(run_job, planted, tmp_path, capsys):
    data = planted()
    assert run_job("gmvo", data, "--test-share 0.9") == 2  # and the folder stays free
    assert run_job("gmvo", data, "--share 100 --runs 1") == 0
    first = part(tmp_path, "weights").read_table("runs.csv")
    assert run_job("gmvo", data, "--share 100") == 0
    both = part(tmp_path, "weights").read_table("runs.csv")
    assert len(both) == 2 * len(first)
    assert list(both.query("run == 0")["seconds"]) == list(first["seconds"])  # replayed, not run again

    assert run_job("gmvo", data, "--share 100 --evaluations 400") == 2
    assert "evaluations (was 300, is 400)" in capsys.readouterr().err
    assert raymeta.status(tmp_path).state == "finished"

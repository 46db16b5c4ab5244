"""docs/cluster.md with `ray submit`, on a head alone, through an sshd on 127.0.0.1."""

import json

import pandas as pd
import pytest

from raymeta import Search

pytestmark = pytest.mark.ray
SMALL = "--folds 2 --evaluations 4"
COMPARE = "--optimizers mine:Walk --problems mine:bowl --runs 2 --evaluations 8"


def test_ray_up_installs_raymeta_on_the_node(one_machine):
    where = one_machine.run("ray exec cluster.yaml 'python -c \"import raymeta; print(raymeta.__file__)\"'")
    assert "raymeta-env/lib/" in where


def test_ray_submit_runs_fit_and_the_results_come_back(one_machine):
    one_machine.run(
        "ray rsync-up cluster.yaml table.csv table.csv;"
        f"ray submit cluster.yaml jobs/fit.py -- table.csv --target label {SMALL} --out fitted;"
        "ray rsync-down cluster.yaml fitted/ fitted/"
    )
    summary = json.loads((one_machine.project / "fitted" / "summary.json").read_text())
    assert summary["scores"]["raymeta"]["balanced_accuracy"]["mean"] > 0.8
    assert (one_machine.project / "fitted" / "report.html").exists()


def test_ray_submit_tunes_the_tutorials_script(one_machine):
    one_machine.run(
        "ray rsync-up cluster.yaml train.py train.py;"
        """ray submit cluster.yaml jobs/tune.py -- --set "'lr=loguniform(0.1,1)'" --metric val_loss """
        "--evaluations 2 --steps 20 --out tuned -- python train.py --lr {lr};"
        "ray rsync-down cluster.yaml tuned/ tuned/"
    )
    search = Search.read(one_machine.project / "tuned")
    assert search.best.value < 1 and len(search.best.curve) == 20
    assert "epoch 19 val_loss" in (one_machine.project / "tuned" / search.best.details["output"]).read_text()


def test_ray_submit_runs_a_papers_job(one_machine):
    printed = one_machine.run(
        "ray rsync-up cluster.yaml table.csv table.csv;"
        "ray submit cluster.yaml jobs/gmvo.py -- table.csv --target label --quick --out gmvo"
    )
    assert "Report: gmvo/report.html" in printed
    assert (one_machine.head.home / "gmvo" / "report.html").exists()


def test_ray_submit_runs_compare_on_the_cluster_and_ray_down_ends_it(one_machine):
    one_machine.run(
        f"ray rsync-up cluster.yaml mine.py mine.py; ray submit cluster.yaml jobs/compare.py -- {COMPARE}"
    )
    (results,) = one_machine.head.home.glob("raymeta-compare-*")
    assert pd.read_csv(results / "runs.csv")["optimizer"].tolist() == ["mine:Walk"] * 2 + ["random"] * 2
    assert len(list(one_machine.head.home.glob("tmp/ray/session_2*"))) == 1, "it started a Ray of its own"

    assert "raylet" in one_machine.head.run("cat /proc/[0-9]*/comm || true")
    one_machine.run("ray down cluster.yaml --yes")
    assert "raylet" not in one_machine.head.run("cat /proc/[0-9]*/comm || true")

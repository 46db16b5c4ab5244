"""docs/cluster.md with `ray job submit`, on a head and a worker that share no disk."""

import json
import os

import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from raymeta.engine.cluster import available_cores

pytestmark = pytest.mark.ray
SUBMIT = "RAY_API_SERVER_ADDRESS=http://127.0.0.1:8266 ray job submit --working-dir . -- python"
STUDY = "--optimizers mine:Walk,de --problems mine:bowl --runs 3 --evaluations 20"
EVALUATIONS = 3 * 3 * 20


@pytest.fixture(scope="module")
def cluster(two_machines):
    two_machines.run("ray dashboard cluster.yaml --port 8266 > dashboard.log 2>&1 &")
    two_machines.wait_until(lambda: ":8266" in two_machines.run("ss --listening --tcp --numeric"))
    return two_machines


def evaluations_on(machine):
    log = machine.home / "evaluated"
    return len(log.read_text().split()) if log.exists() else 0


def test_a_job_runs_fit_and_its_results_land_in_the_heads_home(cluster):
    cluster.run(f"{SUBMIT} jobs/fit.py table.csv --target label --model logistic --folds 2 --evaluations 4")
    (results,) = cluster.head.home.glob("raymeta-fit-*")
    summary = json.loads((results / "summary.json").read_text())
    assert summary["scores"]["raymeta"]["balanced_accuracy"]["mean"] > 0.8


def test_a_job_runs_compare_and_a_relative_out_leaves_the_working_copy(cluster):
    cluster.run(f"{SUBMIT} jobs/compare.py {STUDY} --out studies/unbroken")
    assert len(pd.read_csv(cluster.head.home / "studies" / "unbroken" / "runs.csv")) == 9
    assert evaluations_on(cluster.head) + evaluations_on(cluster.worker) == EVALUATIONS


def test_a_job_tunes_a_script_on_both_machines_and_the_head_keeps_all_output(cluster):
    # Each trial holds a whole machine, and waits until the other has one too.
    script = 'hostname; touch ~/started; until [ -e ~/go ]; do sleep 0.1; done; echo "loss: $1"'
    (cluster.project / "wait.sh").write_text(script)
    options = f"--set 'x=choice(1,2)' --metric loss --cpus {available_cores()} --out tuned"
    job = cluster.start(f"{SUBMIT} jobs/tune.py {options} -- sh wait.sh {{x}}")
    homes = [cluster.head.home, cluster.worker.home]
    cluster.wait_until(lambda: all((home / "started").exists() for home in homes) or job.poll() is not None)
    for home in homes:
        (home / "go").touch()
    assert "Best: loss 1," in cluster.laptop.finish(job)
    logs = (cluster.head.home / "tuned" / "logs").iterdir()
    assert sorted(log.read_text().split()[0] for log in logs) == ["head", "worker"]


def test_the_worker_does_part_of_a_study_and_its_loss_costs_only_its_tasks(cluster):
    for machine in (cluster.head, cluster.worker):
        (machine.home / "evaluated").write_text("")
        (machine.home / "hold").write_text("10")  # a fast head must not do it all
    # `ray submit` uploads no working folder, so only raymeta can bring the module to the worker.
    cluster.run("ray rsync-up cluster.yaml mine.py mine.py")
    study = cluster.start(f"ray submit cluster.yaml jobs/compare.py -- {STUDY} --out broken")
    cluster.wait_until(lambda: evaluations_on(cluster.worker) >= 10 or study.poll() is not None)
    cluster.worker.pull_plug()
    (cluster.head.home / "hold").unlink()
    cluster.laptop.finish(study)

    assert evaluations_on(cluster.worker) >= 10
    assert (
        1 <= evaluations_on(cluster.head) + evaluations_on(cluster.worker) - EVALUATIONS <= os.cpu_count() + 1
    )
    cluster.run(f"python jobs/compare.py {STUDY} --out here --workers 1")
    for name in ("runs.csv", "solutions.csv"):
        there, here = (
            pd.read_csv(folder / name) for folder in (cluster.head.home / "broken", cluster.project / "here")
        )
        assert_frame_equal(
            *(each.drop(columns="seconds", errors="ignore") for each in (there, here)), check_exact=True
        )

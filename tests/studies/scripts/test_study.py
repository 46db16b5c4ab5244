"""`raymeta tune` on small shell scripts, which start at once."""

import json
import os
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import raymeta
from raymeta import Search
from raymeta.cli import main

BOWL = """echo "$1" >> ran; awk -v x="$1" 'BEGIN { print "loss:", (x - 0.3) ^ 2 }'"""
# A child, a daemon in a session of its own, and itself. None heeds SIGTERM.
FAMILY = """trap '' TERM
sleep 600 & echo $! >> pids
(setsid sh -c 'echo $$ >> pids; touch "ready-$0"; exec sleep 600' $$ &)
echo $$ >> pids
until [ -e ready-$$ ]; do sleep 0.01; done
"""


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, undrawn):
    monkeypatch.chdir(tmp_path)


def arguments(script, options, settings):
    Path("train.sh").write_text(script)
    defaults = "--metric loss --out study --workers 1 --optimizer random"
    return ["tune", "--set", settings, *shlex.split(f"{defaults} {options} -- sh train.sh {{x}}")]


def tune(script, options="", settings="x=uniform(0,1)"):
    """Gives the exit status."""
    with pytest.raises(SystemExit) as ended:
        main(arguments(script, options, settings))
    return ended.value.code


def trials():
    return {trial.parameters["x"]: trial for trial in Search.read("study").history}


def lines(name):
    return Path(name).read_text().splitlines() if Path(name).exists() else []


def survivors():
    alive = []
    for pid in map(int, lines("pids")):
        try:
            alive += [pid] if psutil.Process(pid).status() != psutil.STATUS_ZOMBIE else []
        except psutil.NoSuchProcess:
            continue
    return alive


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_it_finds_the_minimum_and_a_larger_budget_repeats_nothing(capsys):
    assert tune(BOWL, "--evaluations 8 --optimizer auto") == 0
    assert tune(BOWL, "--evaluations 16 --optimizer auto") == 0
    assert len(set(lines("ran"))) == len(lines("ran")) == 16
    best = Search.read("study").best
    assert best.parameters["x"] == pytest.approx(0.3, abs=0.02)
    assert json.loads(Path("study/summary.json").read_text())["best"]["parameters"] == best.parameters
    assert raymeta.status("study").state == "finished"

    command = f"sh train.sh {best.parameters['x']!r}"
    assert command in capsys.readouterr().out and command in Path("study/report.html").read_text()
    assert Path("study", best.details["output"]).read_bytes() == subprocess.check_output(command.split())


def test_a_crash_a_hang_and_nan_each_fail_one_trial():
    script = """echo loss: 2; case $1 in
        crash) echo 'out of memory' >&2; exit 3;; signal) kill -SEGV $$;; hang) sleep 600;;
        nan) echo loss: nan;; asks) read answer; echo loss: 1;; esac"""
    assert tune(script, "--timeout 1", "x=choice(crash,signal,hang,nan,asks,fine)") == 0
    assert {name: trial.error or trial.value for name, trial in trials().items()} == {
        "crash": "it exited with status 3. Its last line: out of memory",
        "signal": "it was ended by SIGSEGV. Its last line: loss: 2",
        "hang": "it ran for longer than the limit of 1 s. Its last line: loss: 2",
        "nan": "its loss was nan",
        "asks": 1,
        "fine": 2,
    }


def test_no_shell_sees_a_value():
    assert tune('echo "$#|$1" > got; echo loss: 1', settings="x=choice(a b; touch hurt $HOME *)") == 0
    assert lines("got") == ["1|a b; touch hurt $HOME *"] and not Path("hurt").exists()


def test_an_accuracy_is_raised_and_scope_picks_its_best_value():
    script = "echo val_acc 0.1; echo val_acc $1; echo val_acc 0.2"
    assert tune(script, "--metric val_acc --scope best", "x=choice(0.5,0.9)") == 0
    assert Search.read("study").best.value == 0.9


def test_a_wrong_metric_stops_early_and_the_mended_command_starts_afresh(capsys):
    assert tune(BOWL, "--metric val_loss") == 2
    error = capsys.readouterr().err
    assert len(lines("ran")) == 3
    assert "no value for 'val_loss'" in error and "\n    loss: 0." in error and "one of 'loss'" in error
    assert tune(BOWL, "--evaluations 3") == 0
    assert [trial.state for trial in trials().values()] == ["complete"] * 3


def test_a_command_that_always_crashes_stops_early(capsys):
    assert tune("echo . >> ran; echo loss: 1; exec missing-program") == 2
    assert len(lines("ran")) == 8 and "missing-program: not found" in capsys.readouterr().err


def test_another_search_or_an_edited_script_is_refused(capsys):
    assert tune(BOWL, "--evaluations 1") == 0
    assert tune(BOWL, "--metric error") == 2
    assert tune(f"{BOWL} # edited", "--evaluations 2") == 2
    assert "train.sh has changed" in capsys.readouterr().err
    assert tune(f"{BOWL} # edited", "--evaluations 2 --accept-edits") == 0
    assert len(lines("ran")) == 2


@pytest.mark.slow
def test_steps_stop_poor_trials_and_let_the_others_save():
    script = 'for n in $(seq 20); do echo "loss: $1"; done; sleep 0.3; echo "$1" >> saved'
    assert tune(script, "--steps 20 --evaluations 16") == 0
    by_state = {state: [] for state in ("complete", "pruned")}
    for x, trial in trials().items():
        by_state[trial.state].append(x)
        assert trial.value == x and (len(trial.curve) == 20) == (trial.state == "complete")
    assert by_state["pruned"] and min(trials()) in by_state["complete"]
    assert set(map(float, lines("saved"))) >= set(by_state["complete"])


def test_a_script_that_goes_on_beyond_its_steps_is_ended_there():
    assert tune("seq -f 'loss: %g' 9; sleep 600", "--steps 3 --evaluations 1") == 0
    (trial,) = trials().values()
    assert (trial.state, trial.value) == ("complete", 3)


@pytest.mark.slow
def test_no_process_outlives_its_trial():
    assert tune(f"{FAMILY} echo loss: 1", "--evaluations 1") == 0
    assert len(lines("pids")) == 3 and not survivors()


def test_what_a_trial_leaves_behind_may_clean_up():
    script = """(trap 'echo loss: 1; exit' TERM; touch ready; sleep 600 & wait) &
        until [ -e ready ]; do sleep 0.01; done"""
    assert tune(script, "--evaluations 1") == 0
    assert Search.read("study").best.value == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("workers", "how"),
    [(1, signal.SIGINT), (1, signal.SIGKILL), pytest.param(2, signal.SIGKILL, marks=pytest.mark.ray)],
)
def test_no_process_outlives_the_study_and_the_same_command_resumes(workers, how):
    script = f"""if [ -e hold ] && [ -s ran ]; then {FAMILY} sleep 600; fi; {BOWL}"""
    Path("hold").touch()
    command = [
        sys.executable,
        "-m",
        "raymeta",
        *arguments(script, f"--evaluations 5 --workers {workers}", "x=uniform(0,1)"),
    ]
    study = subprocess.Popen(command, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    wait_until(lambda: len(lines("pids")) >= 3 * workers or study.poll() is not None or ran_alone(workers))
    assert survivors()
    study.send_signal(how)
    study.wait()
    wait_until(lambda: not survivors())
    assert raymeta.status("study").state == "stopped"

    Path("hold").unlink()
    assert tune(script, "--evaluations 5") == 0
    assert sorted(map(float, lines("ran"))) == sorted(trials())


def ran_alone(workers):
    """A Ray without tokens runs one trial at a time."""
    from tests.engine.any_ray import HAS_TOKENS

    return not HAS_TOKENS and len(lines("pids")) >= 3


@pytest.mark.ray
@pytest.mark.oldest
def test_on_ray_each_trial_has_its_cores_and_its_gpu_and_can_be_stopped():
    from tests.engine.any_ray import own_ray

    script = """echo "$OMP_NUM_THREADS $CUDA_VISIBLE_DEVICES" >> seen
        until [ $(wc -l < seen) -ge 2 ]; do sleep 0.02; done
        seq -f 'loss: %g' 9; sleep 600"""
    with own_ray(num_cpus=4, num_gpus=2, logging_level="ERROR"):
        assert tune(script, "--evaluations 2 --workers 9 --cpus 2 --gpus 1 --steps 2") == 0
    assert sorted(lines("seen")) == ["2 0", "2 1"]
    assert [trial.curve for trial in trials().values()] == [{1: 1, 2: 2}] * 2


@pytest.mark.ray
def test_a_private_ray_leaves_the_trials_the_users_environment(monkeypatch):
    monkeypatch.setenv("MINE", "kept")
    assert tune("env > seen; echo loss: 1", "--evaluations 1 --workers 2") == 0
    rays = {line.partition("=")[0] for line in lines("seen") if line.startswith("RAY_")}
    assert "MINE=kept" in lines("seen") and rays <= set(os.environ)

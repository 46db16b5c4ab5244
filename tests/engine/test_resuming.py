"""Interruptions, changes and failures, for studies that compute in one process."""

import os
import resource
import signal
import subprocess
import sys

import pytest
from pandas.testing import assert_frame_equal
from sklearn.datasets import load_wine

import raymeta
from raymeta import UserError
from raymeta.studies import progress


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_stopped_study_resumes_and_repeats_only_the_work_in_flight(desk, unbroken, how):
    process = desk.start_study(hold_at=77)
    os.killpg(process.pid, how)
    assert process.wait() != 0
    assert "Traceback" not in desk.output
    assert ("the same command resumes" in desk.output) == (how == signal.SIGINT)
    assert raymeta.status("study").state == "stopped"
    desk.release()
    assert_frame_equal(desk.compare(), unbroken, check_exact=True)
    assert len(desk.evaluated) == desk.evaluations + 1
    assert raymeta.status("study").state == "finished"


@pytest.mark.slow
def test_a_running_study_shows_its_status_and_keeps_others_out(desk, unbroken):
    process = desk.start_study(hold_at=50)
    assert str(raymeta.status("study")).startswith("compare: running")
    with pytest.raises(UserError, match="Another process is working in study"):
        desk.compare()
    desk.release()
    assert process.wait() == 0
    assert_frame_equal(desk.results(), unbroken, check_exact=True)


def test_a_journal_that_cannot_grow_stops_the_study_cleanly(desk, unbroken):
    process = desk.start_study(before=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (400_000, 400_000)))
    assert process.wait() == 2
    assert "free some space" in desk.output
    assert 10 < len(desk.evaluated) < desk.evaluations
    assert_frame_equal(desk.compare(), unbroken, check_exact=True)
    assert len(desk.evaluated) == desk.evaluations + 1


def test_a_study_resumes_after_a_full_disk(desk, unbroken):
    if sys.platform != "linux" or subprocess.run(["unshare", "--mount", "true"]).returncode:
        pytest.skip("needs root on Linux, to mount a small disk")
    study = (
        f"{sys.executable} -m raymeta compare --optimizers mine:Walk,de --problems mine:bowl --runs 3 "
        "--evaluations 20 --workers 1 --out disk/study"
    )
    script = f"mkdir disk; mount -t tmpfs -o size=300k tmpfs disk; {study}; echo exit $?; cp -r disk/study ."
    full = subprocess.run(["unshare", "--mount", "bash", "-c", script], capture_output=True, text=True)
    assert "exit 2" in full.stdout
    assert "disk is full" in full.stderr
    assert "Traceback" not in full.stderr
    assert_frame_equal(desk.compare(), unbroken, check_exact=True)
    assert len(desk.evaluated) == desk.evaluations + 1


def test_more_runs_and_optimizers_extend_a_study(desk, unbroken):
    desk.compare(optimizers="mine:Walk", runs=2)
    assert_frame_equal(desk.compare(), unbroken, check_exact=True)
    assert len(desk.evaluated) == desk.evaluations


def test_changed_settings_and_code_are_refused_by_name(desk, unbroken):
    desk.compare()
    with pytest.raises(UserError, match=r"evaluations \(was 20, is 21\)"):
        desk.compare(evaluations=21)
    with pytest.raises(UserError, match=r"runs \(was 3, is 2\)"):
        desk.compare(runs=2)
    module = desk.path / "mine.py"
    module.write_text(module.read_text().replace("0.3", "0.35"))
    del sys.modules["mine"]
    with pytest.raises(UserError, match=r"source of .*mine:Walk.*source of .*bowl"):
        desk.compare()
    assert_frame_equal(desk.results(), unbroken, check_exact=True)


@pytest.mark.slow
def test_a_killed_fit_refuses_other_data_and_resumes_on_its_own(desk, monkeypatch):
    monkeypatch.setattr("raymeta.report.writer.write_report", lambda *_, **__: None)
    table = load_wine(as_frame=True).frame[::3]
    table.to_csv("wine.csv", index=False)
    table.assign(hue=table["hue"] + 1).to_csv("other.csv", index=False)
    options = {"target": "target", "folds": 2, "evaluations": 6, "max_features": 3, "workers": 1}
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    process = desk.start("fit", "wine.csv", *flags, "--out=study")
    log = desk.path / "study" / "journal.sqlite-wal"
    desk.wait_until(lambda: log.exists() and log.stat().st_size > 100_000, process)
    process.kill()
    process.wait()
    assert raymeta.status("study").state == "stopped"
    with pytest.raises(UserError, match="What differs: the data"):
        raymeta.fit("other.csv", **options, out="study")
    for out in ("study", "unbroken"):
        raymeta.fit("wine.csv", **options, out=out)
    for name in ("predictions.csv", "panel.csv", "trials.csv", "baselines.csv"):
        assert (desk.path / "study" / name).read_bytes() == (desk.path / "unbroken" / name).read_bytes()


def test_a_candidate_that_raises_counts_as_worst_and_is_reported(desk):
    runs = desk.compare(problems="mine:picky")
    assert (runs["failures"] > 0).any()
    assert all(solution.startswith("[-") for solution in runs["solution"])
    assert "ArithmeticError: too far right" in (desk.path / "study" / "summary.json").read_text()


def test_if_every_candidate_raises_the_study_stops_with_the_first_error(desk):
    with pytest.raises(UserError, match="ArithmeticError: always wrong"):
        desk.compare(problems="mine:broken")


def test_without_a_terminal_progress_is_plain_lines(desk, monkeypatch, capsys):
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_SAVES", 0)
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    desk.compare(progress=True)
    lines = capsys.readouterr().err.split("\n")[:-1]
    assert all(line.startswith("compare: ") and line.isprintable() for line in lines)
    assert any(line.startswith("compare: 50% done, about ") for line in lines)

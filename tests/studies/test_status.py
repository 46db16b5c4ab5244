"""A comparison that an earlier release left unfinished: one problem ran whole, one candidate by candidate."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import raymeta
from raymeta import UserError

RELEASED = Path(__file__).parents[1] / "results" / "released"
PLACE = ["optimizer", "problem", "dim", "run"]


@pytest.fixture(params=["format-1", "format-2"])
def released(request):
    return RELEASED / request.param


@pytest.fixture
def interrupted(released, tmp_path):
    return shutil.copytree(released / "interrupted", tmp_path / "interrupted")


def test_its_finished_runs_are_those_of_the_unbroken_study(released, interrupted):
    before = {file: file.read_bytes() for file in interrupted.iterdir()}
    runs = raymeta.open_results(interrupted).read_table("runs.csv").set_index(PLACE)
    unbroken = pd.read_csv(released / "uninterrupted-runs.csv").set_index(PLACE)
    assert runs.groupby("problem").size().tolist() == [6, 2]
    assert runs["best"].tolist() == pytest.approx(unbroken.loc[runs.index, "best"].tolist(), rel=1e-12)
    assert {file: file.read_bytes() for file in interrupted.iterdir()} == before


def test_status_and_the_report_say_what_to_do(interrupted):
    assert "Only raymeta 0." in str(raymeta.status(interrupted))
    assert "`raymeta report`" in str(raymeta.status(interrupted))
    page = raymeta.write_report(interrupted).read_text()
    assert "after 8 finished runs" in page and "another results folder" in page
    assert len(pd.read_csv(interrupted / "finished_runs.csv")) == 8


def test_with_nothing_finished_the_report_does_not_advise_what_would_be_refused(interrupted):
    (interrupted / "journal.sqlite").unlink()
    with pytest.raises(UserError, match=r"Only raymeta 0\.\d\.0, which began it, can resume it"):
        raymeta.write_report(interrupted)


def test_a_study_of_this_release_is_told_to_resume(interrupted):
    study = json.loads((interrupted / "study.json").read_text())
    study["versions"]["raymeta"] = raymeta.__version__
    (interrupted / "study.json").write_text(json.dumps(study))
    assert str(raymeta.status(interrupted)) == "compare: stopped at 0%. Run the same command again to resume."

"""Searches that a release stored and left unfinished. Never regenerate them."""

import math
import shutil
from pathlib import Path

import pytest

import raymeta
from raymeta import Categorical, Integer, Real

STORED = sorted((Path(__file__).parent / "released").glob("*/search-*"))
SPACE = {
    "rate": Real(1e-4, 1, log=True),
    "net": {"depth": Integer(1, 4), "sizes": [(8,), (8, 4)]},
    "solver": Categorical([{"name": "sgd", "momentum": Real(0, 1)}, {"name": "adam"}]),
}


def score(settings):
    distance = abs(math.log10(settings["rate"]) + 2) + settings["solver"].get("momentum", 0.5)
    return settings["net"]["depth"] / 10 - distance


def opened(folder):
    return raymeta.Search(SPACE, folder.name.removeprefix("search-"), evaluations=20, mode="max", out=folder)


@pytest.fixture(params=STORED, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def folder(request, tmp_path):
    """It holds a known result and 12 trials: trial 3 failed, and trial 12 was running."""
    return shutil.copytree(request.param, tmp_path / request.param.name)


def test_it_is_read(folder):
    history = raymeta.Search.read(folder).history
    assert [(t.number, t.state) for t in history if t.state != "complete"] == [(3, "failed"), (12, "running")]
    assert all(trial.value == pytest.approx(score(trial.parameters)) for trial in history if trial.values)
    assert history[5].curve == {1: history[5].value - 1, 2: history[5].value}
    assert raymeta.status(folder).state == "stopped"
    assert "<svg" in raymeta.write_report(folder).read_text()


def test_it_goes_on_and_repeats_only_the_trial_in_flight(folder):
    before, search, asked = raymeta.Search.read(folder).history.parameters, opened(folder), []
    while trial := search.ask():
        asked.append(trial.parameters)
        search.tell(trial, score(trial.parameters))
    assert search.history.parameters == before[:12] + asked
    assert len(asked) == 9 and [each for each in asked if each in before] == [before[12]]

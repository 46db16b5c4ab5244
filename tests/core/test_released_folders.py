"""Folders that releases wrote, from simulated data and without their reports. Never regenerate them."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import raymeta

RELEASED = sorted((Path(__file__).parent / "released").iterdir())
pytestmark = pytest.mark.parametrize("released", RELEASED, ids=lambda folder: folder.name)


@pytest.mark.parametrize("kind", ["fit", "compare"])
def test_the_report_is_rebuilt(released, kind, tmp_path):
    folder = shutil.copytree(released / kind, tmp_path / kind)
    assert raymeta.status(folder).state == "finished"
    assert "<svg" in raymeta.write_report(folder).read_text()


def test_the_model_predicts_as_it_did(released):
    now = raymeta.predict(released / "fit", released / "samples.csv")
    then = pd.read_csv(released / "predicted.csv", dtype={"sample": str})
    pd.testing.assert_frame_equal(now, then, check_dtype=False, atol=1e-6)


def test_a_study_of_an_earlier_release_is_not_mixed_with_new_runs(released, tmp_path):
    folder = shutil.copytree(released / "compare", tmp_path / "compare")
    runs = (folder / "runs.csv").read_bytes()
    with pytest.raises(raymeta.UserError, match=r"by raymeta 0\.\d.*cannot be resumed or extended"):
        raymeta.compare("de", "sphere", out=folder, workers=1)
    assert (folder / "runs.csv").read_bytes() == runs

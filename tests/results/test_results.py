import csv

import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from raymeta import UserError, open_results
from raymeta.results.locking import Identity, open_for_study
from raymeta.results.tables import read_csv, write_csv


@given(st.lists(st.text("=+-@'\",\n\t 0a.é", min_size=1, max_size=5), min_size=1, max_size=6))
@example(["007", "None", "NA", "-1", "=1+1", "'=1", "-1+A1", "\r=1"])
def test_text_round_trips_and_is_never_a_formula(tmp_path_factory, names):
    path = tmp_path_factory.mktemp("csv") / "table.csv"
    write_csv(path, pd.DataFrame({"sample": names, "=value": -0.1}))
    assert read_csv(path).to_dict("list") == {
        "sample": [name.replace("\r", "\n") for name in names],
        "=value": [-0.1] * len(names),
    }
    with path.open(newline="", encoding="utf-8") as stream:
        risky = [cell for row in csv.reader(stream) for cell in row if cell.startswith(tuple("=+-@\t\r"))]
    assert pd.to_numeric(pd.Series(risky)).notna().all()


def test_a_study_grows_and_its_lists_change_but_nothing_else(tmp_path):
    def take(runs=2, optimizers=("a",), budget=10, source="x"):
        settings = {"runs": runs, "optimizers": optimizers, "budget": budget}
        with open_for_study(
            tmp_path, Identity("compare", settings, None, {"a": source}, ("runs", "optimizers"))
        ):
            pass

    take()
    take(runs=3, optimizers=("b", "a"))
    same = {"runs": 3, "optimizers": ("a", "b")}
    for change, named in (("runs", 2), ("budget", 11), ("source", "y")):
        with pytest.raises(UserError, match=change):
            take(**same | {change: named})
    take(**same | {"optimizers": ("a",)})  # the journal keeps what the other had computed
    assert open_results(tmp_path).study["settings"]["runs"] == 3


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "report.html").write_text("mine")
    with pytest.raises(UserError, match="other files"), open_for_study(tmp_path, Identity("fit", {})):
        pass
    assert [file.name for file in tmp_path.iterdir()] == ["report.html"]


def test_a_newer_format_is_named(tmp_path):
    (tmp_path / "study.json").write_text('{"format": 4}')
    with pytest.raises(UserError, match="upgrade raymeta"):
        open_results(tmp_path)

"""Rows that no split may part."""

import numpy as np
import pandas as pd
import pytest

from raymeta.errors import UserError


def table(rows=60, **columns):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {**columns, "a": rng.normal(size=rows), "b": rng.normal(size=rows), "y": rng.choice(2, rows)}
    )


PAIRS = [row // 2 for row in range(60)]


@pytest.mark.parametrize(
    "columns",
    [
        {"id": [1000 + 7 * pair for pair in PAIRS]},
        {"visit_id": np.arange(60) * 3, "patient_nbr": PAIRS},
        {"who": [f"TCGA-A1-A{row // 2:03d}-{row % 2}1A-11R" for row in range(60)]},
        {"sample": [f"P{row // 2}_{'TN'[row % 2]}" for row in range(60)]},
        {"sample": [f"M{row // 2}_rep{row % 2}" for row in range(60)]},
        {"subject": [f"{'pP'[row % 2]}{row // 2}" for row in range(60)]},
    ],
)
def test_patients_are_grouped_unasked(columns, load):
    dataset = load(table(**columns), target="y")
    assert dataset.groups.tolist() == dataset.patients.tolist() == PAIRS
    assert dataset.names == ["a", "b"]
    assert any("30 patients" in note for note in dataset.notes)


def test_a_dropped_id_still_groups(load):
    assert load(table(patient=PAIRS), target="y", drop="patient").groups.tolist() == PAIRS


def test_a_group_column_is_no_feature_and_its_gaps_are_not_one_patient(load):
    dataset = load(table(family=[None] * 4 + PAIRS[4:]), target="y", group="family")
    assert (dataset.describe()["groups"], dataset.names) == (32, ["a", "b"])
    assert dataset.patient_names[3:6].tolist() == ["", "2", "2"]


def test_a_pattern_names_the_patient(load):
    frame = table(sample=[f"{'TN'[row % 2]}{row // 2}" for row in range(60)])
    assert load(frame, target="y").describe()["groups"] == 60
    assert load(frame, target="y", group_pattern=r"[TN](\d+)").groups.tolist() == PAIRS
    with pytest.raises(UserError, match="matches none"):
        load(frame, target="y", group_pattern="Q")


def test_copies_are_grouped_whatever_their_label_and_id(load):
    frame = table(id=np.arange(60) * 3)
    frame.loc[0, "b"] = np.nan
    frame.loc[[58, 59], ["a", "b"]] = frame.loc[[0, 1], ["a", "b"]].to_numpy()
    frame.loc[58, "y"] = 1 - frame.y[0]
    dataset = load(frame, target="y")
    assert dataset.groups.tolist() == [*range(58), 0, 1]
    assert dataset.patients.tolist() == list(range(60))


def test_repeats_among_few_possible_values_are_not_copies(load):
    frame = pd.DataFrame(np.random.default_rng(0).choice(2, (600, 8)), columns=list("abcdefgy"))
    dataset = load(frame, target="y")
    assert dataset.describe()["groups"] == 600
    assert any("so few possible values" in note for note in dataset.notes)


def test_a_chain_of_ids_and_copies_falls_back_to_patients(load):
    frame = table(200, patient=np.arange(200) // 2)
    frame.loc[2:40:2, ["a", "b"]] = frame.loc[1:39:2, ["a", "b"]].to_numpy()
    frame.loc[199, ["a", "b"]] = frame.loc[100, ["a", "b"]]
    dataset = load(frame, target="y")
    assert dataset.groups[:60].tolist() == PAIRS
    assert dataset.groups[199] == dataset.groups[100]
    assert any("5%" in note for note in dataset.notes)

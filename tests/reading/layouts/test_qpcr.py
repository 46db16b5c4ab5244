"""A qPCR export has a row for each well, and gives a row for each sample."""

import numpy as np
import pandas as pd
import pytest

from raymeta.data import load_new_samples

PATIENTS = [f"P{number:02d}" for number in range(14)]
TARGETS = ["GAPDH", "IL6", "TNF"]
CYCLES = np.random.default_rng(0).normal([18, 25, 28], 1.5, (14, 3)).round(2)


def wells(offsets=(-0.25, 0.125, 0.125)):
    """The offsets of the replicates sum to zero."""
    rows = [
        (patient, target, CYCLES[row, column] + offset, ["ill", "well"][row % 2])
        for row, patient in enumerate(PATIENTS)
        for column, target in enumerate(TARGETS)
        for offset in offsets
    ]
    return pd.DataFrame(rows, columns=["Patient", "Target", "Ct", "state"])


def instrument(frame):
    means = frame.groupby(["Patient", "Target"]).Ct.transform("mean")
    flags = np.where(np.arange(len(frame)) % 10 == 3, "Inconclusive", "Amp")
    frame = frame.assign(
        Well=range(1, len(frame) + 1), Reporter="FAM", **{"Ct Mean": means, "Amp Status": flags}
    )
    return frame.rename(columns={"Patient": "Sample Name", "Target": "Target Name", "Ct": "C\u0442"})


SAVED = {
    "triplicates": lambda: wells(),
    "single wells": lambda: wells([0]),
    "an instrument's columns": lambda: instrument(wells()),
    "numbered replicates": lambda: wells().assign(Replicate=[1, 2, 3] * 42),
    "by detector": lambda: wells().rename(columns={"Target": "Detector", "Ct": "Cq"}),
    "by gene": lambda: wells().rename(columns={"Target": "Gene", "Ct": "Cp"}),
    "under an unknown name": lambda: wells().rename(columns={"Target": "Zielgen"}),
    "any values of three features": lambda: wells([0]).rename(columns={"Target": "what", "Ct": "value"}),
}


@pytest.mark.parametrize("way", SAVED)
def test_wells_become_samples_by_targets(way, write, load):
    path = write(SAVED[way]().to_csv(index=False))
    dataset = load(path, target="state")
    assert (dataset.names, dataset.samples.tolist()) == (TARGETS, PATIENTS)
    np.testing.assert_allclose(dataset.values, CYCLES, rtol=1e-6)
    averaged = any("were averaged" in note for note in dataset.notes)
    assert averaged == (len(SAVED[way]()) > CYCLES.size)
    np.testing.assert_array_equal(load_new_samples(path, dataset.schema).values, dataset.values)


def test_new_samples_are_wide_if_the_training_table_was(load):
    dataset = load(wells(), target="state", orientation="samples-in-rows")
    np.testing.assert_array_equal(load_new_samples(wells(), dataset.schema).values, dataset.values)


def test_one_new_sample(load):
    dataset = load(wells(), target="state")
    new = load_new_samples(wells()[:9].drop(columns="state"), dataset.schema)
    np.testing.assert_allclose(new.values, CYCLES[:1], rtol=1e-6)


@pytest.mark.parametrize("failure", ["Undetermined", "", 999, 0])
def test_a_well_that_failed_is_not_averaged_in(failure, write, load):
    frame = wells().astype({"Ct": object})
    frame.loc[[0, 3, 4, 5], "Ct"] = failure
    dataset = load(write(frame.to_csv(index=False)), target="state")
    np.testing.assert_allclose(dataset.values[0], [CYCLES[0, 0] + 0.125, np.nan, CYCLES[0, 2]], rtol=1e-6)
    assert any("4 wells without a value" in note for note in dataset.notes)


def test_replicates_that_disagree_are_counted(load):
    frame = wells()
    frame.loc[0, "Ct"] += 3
    assert any("In 1 case they differ" in note for note in load(frame, target="state").notes)


@pytest.mark.parametrize(("second_visits", "target"), [(14, "visit"), (3, "state")])
def test_visits_are_not_averaged(second_visits, target, load):
    later = wells()[: 9 * second_visits]
    frame = pd.concat([wells().assign(visit="before"), later.assign(visit="after", Ct=later.Ct + 2)])
    dataset = load(frame, target=target)
    np.testing.assert_allclose(dataset.values, np.r_[CYCLES, CYCLES[:second_visits] + 2], rtol=1e-6)
    assert dataset.groups[14:].tolist() == dataset.groups[:second_visits].tolist()


def test_an_outcome_called_target_beside_chest_pain_makes_no_long_table(load):
    frame = wells([0]).assign(Ct=[0, 1, 2, 3, 1, 2] * 7).rename(columns={"Ct": "cp"})
    assert load(frame, target="state").names == ["Target", "cp"]


def test_a_difference_of_cycles_that_tells_the_classes_apart_is_a_marker_and_no_leak(load):
    rng = np.random.default_rng(0)
    ill, loading = np.arange(40) % 2, rng.normal(0, 3, (40, 1))
    cycles = pd.DataFrame(loading + rng.normal([18, 25, 28], 0.2, (40, 3)), columns=TARGETS)
    cycles = cycles.assign(IL6=cycles["IL6"] - 2 * ill, Patient=[f"P{row}" for row in range(40)], state=ill)
    assert load(cycles.melt(["Patient", "state"], TARGETS, "Target", "Ct"), target="state").names == TARGETS

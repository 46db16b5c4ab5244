"""Patients that IDs, columns or the values alone reveal, and independent samples that stay apart."""

import numpy as np
import pandas as pd
import pytest

from raymeta.data import load_new_samples
from raymeta.errors import UserError


def cohort(patients=24, repeats=3, *, noise=0.7, features=30, seed=0):
    """Rows of one patient correlate 1 / (1 + noise**2); with noise None, all rows are independent."""
    rng = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), repeats)
    values = rng.normal(size=(len(patient), features))
    if noise is not None:
        values = rng.normal(size=(patients, features))[patient] + noise * values
    labels = np.where(patient < patients / 2, "case", "control")
    return pd.DataFrame(values.round(3)).add_prefix("g").assign(y=labels), patient


def named(frame, patient, scheme):
    repeat = pd.Series(patient).groupby(patient).cumcount() + 1
    parts = zip(patient + 1, repeat, range(1, len(frame) + 1), frame["y"], strict=True)
    half = (patient.max() + 1) // 2
    ids = [
        scheme.format(
            p=p, r=r, i=i, y=y, site=p // 9, within=(p - 1) % half + 1, letter="ABCDEFGHIJKL"[r - 1]
        )
        for p, r, i, y in parts
    ]
    return frame.assign(sample=ids)


def same(first, second):
    return np.array_equal(pd.factorize(first)[0], pd.factorize(second)[0])


# These say nothing by themselves: only the values tell a patient from a plate.
OPEN = [
    "8{p}_{r}", "P{p:02}_{r}", "P{p:02}-{r}", "{p}.{r}", "voice_R01_S{p:02}_{r}", "{y}_{within}_{r}",
    "site{site}-{p}-{r}", "GSM{i}_donor{p}_{r}", "{letter}{p}", "run{r}_mouse{p}", "P{p}_S{i}_L001_R1",
]  # fmt: skip
CONVENTIONS = [
    "P{p:02}_L00{r}",
    "P{p}_replicate{r}",
    "M{p}_rep{r}",
    "{p:03}{letter}",
    "S{p}_day{r}",
    "P{p}.v{r}",
]


@pytest.mark.parametrize("scheme", OPEN + CONVENTIONS)
def test_rows_that_share_a_part_of_the_id_and_are_alike_are_one_patient(scheme, load):
    frame, patient = cohort(noise=1.2)
    order = np.random.default_rng(0).permutation(len(frame))
    assert same(load(named(frame, patient, scheme).iloc[order], target="y").groups, patient[order])


@pytest.mark.parametrize("scheme", [*OPEN, "S{i:03}", "{y}_{i}", "plate{p}_A{r:02}"])
def test_independent_samples_stay_apart_whatever_their_names(scheme, load):
    frame, patient = cohort(noise=None, seed=len(scheme))
    frame.iloc[:, :15] += 2.0 * (frame[["y"]] == "case").to_numpy()
    dataset = load(named(frame, patient, scheme), target="y")
    assert dataset.describe()["groups"] == 72
    assert [each.choice for each in dataset.decisions if each.topic == "patients"] == ["independent"]


@pytest.mark.parametrize("scheme", ["{y}_{within}", "{within}_{y}"])
def test_cases_and_controls_numbered_apart_are_different_people(scheme, load):
    assert load(named(*cohort(60, 1), scheme), target="y").describe()["groups"] == 60


@pytest.mark.parametrize("scheme", CONVENTIONS)
def test_a_convention_groups_even_where_the_values_cannot_tell(scheme, load):
    frame, patient = cohort(noise=None)
    assert same(load(named(frame, patient, scheme), target="y").groups, patient)


def test_seven_replicates_one_repeated_id_and_a_few_pairs(load):
    frame, patient = cohort(10, 7, noise=None)
    frame = named(frame, patient, "P{p}_rep{r}")
    frame.loc[1, "sample"] = frame.loc[0, "sample"]
    assert same(load(frame, target="y").groups, patient)
    ids = [f"P{number}_T" for number in range(54)] + [f"P{number}_N" for number in range(6)]
    assert same(load(cohort(60, 1)[0].assign(sample=ids), target="y").groups, np.arange(60) % 54)


def test_pairs_are_found_beneath_a_larger_difference_between_tissues(load):
    frame, patient = cohort(30, 2, noise=1.5, features=200)
    frame.iloc[::2, :200] += np.random.default_rng(1).normal(0, 3, 200)
    frame["y"] = ["tumour", "normal"] * 30
    assert same(load(named(frame, patient, "{y}{p}"), target="y").groups, patient)


def test_visits_and_their_replicates_are_one_patient(load):
    frame, visit = cohort(60, 2, noise=0.2)
    frame.iloc[:, :30] += cohort(20, 6, noise=0, seed=1)[0].iloc[:, :30]
    ids = [f"{each // 3}_{each % 3}_{row % 2}" for row, each in enumerate(visit)]
    assert same(load(frame.assign(sample=ids), target="y").groups, visit // 3)


def test_a_batch_effect_is_no_patient(load):
    frame, plate = cohort(10, 12, noise=2.5, features=200)
    dataset = load(named(frame, plate, "plate{p}_{r}"), target="y")
    assert dataset.describe()["groups"] == 120
    assert "batch" in [each.choice for each in dataset.decisions]


def test_tight_classes_are_no_patients(load):
    frame, kind = cohort(12, 8, noise=0.2)
    frame["y"] = [f"type {chr(65 + each)}" for each in kind]
    assert load(named(frame, kind, "{y}_{r}"), target="y").describe()["groups"] == 96


@pytest.mark.parametrize("noise", [0.2, 0.9])
@pytest.mark.parametrize("name", ["child_id", "patient_uid", "RID", "PTID", "cow", "Proband"])
def test_a_column_of_patients_groups_and_is_no_feature(name, noise, load):
    frame, patient = cohort(30, noise=noise)
    ids = (
        [f"{'xyz'[each % 3]}{'abcdefghij'[each // 3]}" for each in patient]
        if name == "Proband"
        else 101 + 3 * patient
    )
    dataset = load(frame.assign(**{name: ids}, visit_id=np.arange(90) * 7), target="y")
    assert same(dataset.groups, patient)
    assert name in dataset.dropped


def test_a_column_of_patients_with_many_rows_each(load):
    frame, patient = cohort(25, 40, features=8)
    dataset = load(frame.assign(who=patient * 7 % 25), target="y")
    assert (same(dataset.groups, patient), list(dataset.dropped)) == (True, ["who"])


def test_codes_and_measurements_that_repeat_stay_features(load):
    frame, _ = cohort(120, 1)
    rng = np.random.default_rng(1)
    frame = frame.assign(hospital_id=rng.integers(1, 12, 120), age=rng.integers(40, 70, 120))
    dataset = load(frame.assign(pulse=np.rint(70 + 8 * frame["g0"])), target="y")
    assert (dataset.describe()["groups"], dataset.dropped) == (120, {})


@pytest.mark.parametrize(
    ("repeats", "features", "noise"),
    [(2, 12, 0.1), (6, 12, 0.1), (3, 300, 0.6), (12, 40, 0.3), (4, 1000, 1.1), (30, 30, 0.3)],
)
def test_near_copies_need_no_id(repeats, features, noise, load):
    frame, patient = cohort(24, repeats, noise=noise, features=features)
    assert same(load(frame, target="y").patients, patient)


def test_one_near_copy_under_another_id_is_found(load):
    frame, patient = cohort(80, 1, features=100)
    frame.iloc[79, :100] = frame.iloc[3, :100] + np.random.default_rng(1).normal(0, 0.1, 100)
    assert load(named(frame, patient, "S{i}"), target="y").groups.tolist() == [*range(79), 3]


@pytest.mark.slow
def test_near_copies_in_a_long_table(load):
    frame, _ = cohort(2100, 2, noise=0.05, features=20)
    groups = load(frame, target="y").groups
    assert np.array_equal(groups[::2], groups[1::2])
    assert groups.max() + 1 == 2100


@pytest.mark.parametrize("seed", range(8))
def test_independent_rows_of_any_distribution_are_no_near_copies(seed, load):
    rng = np.random.default_rng(seed)
    rows, features = rng.integers(20, 300), [3, 6, 12, 150][seed % 4]
    latent = rng.normal(size=(rows, 3)) @ rng.normal(size=(3, features)) + rng.normal(size=(rows, features))
    values = np.exp(latent) if seed < 4 else np.where(np.arange(features) % 3, latent, latent > 0)
    frame = pd.DataFrame(values).add_prefix("g").assign(y=np.arange(rows) % 2)
    assert load(frame, target="y").describe()["patients"] == rows


def runs(rows, size):
    return np.random.default_rng(3).permutation(rows) // size


def with_effect(frame, groups, size):
    shifts = np.random.default_rng(4).normal(0, size, (groups.max() + 1, 30))
    return frame.assign(**frame.iloc[:, :30] + shifts[groups])


@pytest.mark.parametrize("run_effect", [0, 0.4])
@pytest.mark.parametrize(
    ("run_name", "run_size", "donor_name"),
    [("Sample.ID", 12, "Unique.ID"), ("sample_name", 4, "cow"), ("Run ID", 10, "title"), ("id", 12, None)],
)
def test_runs_that_cross_the_patients_are_asked_about(run_name, run_size, donor_name, run_effect, load):
    frame, patient = cohort(40, 3, noise=0.7 if donor_name else 0.2)
    run = runs(120, run_size)
    frame = with_effect(frame, run, run_effect * (1 if donor_name else 0.2))
    frame[run_name] = [f"run {each}" for each in run]
    if donor_name:
        titles = [f"donor{each}_{row}" for row, each in enumerate(patient)]
        frame[donor_name] = titles if donor_name == "title" else 101 + 3 * patient
    with pytest.raises(UserError, match=f"cross.*{run_name}.*`group`.*`batch`"):
        load(frame, target="y")
    assert same(load(frame, target="y", batch=run_name).groups, patient)
    if donor_name:
        assert same(load(frame, target="y", group=donor_name).groups, patient)


def test_ids_that_cross_are_asked_about_if_the_values_favour_neither(load):
    frame, patient = cohort(40, 3, noise=None)
    with pytest.raises(UserError, match="cross"):
        load(frame.assign(subject=patient, donor=runs(120, 4)), target="y")


@pytest.mark.parametrize(("name", "noise"), [("patient_id", None), ("patient_id", 0.7), ("id", 0.7)])
@pytest.mark.parametrize("plate_name", ["run_id", "plate"])
def test_patients_that_are_named_or_alike_outrank_larger_batches(name, noise, plate_name, load):
    frame, patient = cohort(40, 3, noise=noise)
    plate = runs(120, 12)
    frame = with_effect(frame, plate, 0.8).assign(**{name: patient * 3, plate_name: plate})
    assert same(load(frame, target="y").groups, patient)


TIMES = np.random.default_rng(5).exponential(30, 40)
SURVIVAL = {"time": "months", "event": "event"}


@pytest.mark.parametrize(
    ("times", "noise", "kept"),
    [
        (TIMES.round(2), 1.0, 1.0),
        (TIMES.round(2), None, 1.0),
        (np.rint(TIMES * 30), 1.5, 1.0),
        (np.ceil(TIMES), 1.0, 1.0),
        (np.minimum(TIMES, 40).round(1), 1.0, 1.0),
        (TIMES.round(2), 1.0, 0.6),
    ],
)
@pytest.mark.parametrize(
    "options", [SURVIVAL, {"target": "months", "task": "regression"}, {"target": "event"}]
)
def test_equal_outcomes_of_a_continuous_kind_are_asked_about(times, noise, kept, options, load):
    frame, patient = cohort(40, 3, noise=noise, features=10)
    frame = frame.drop(columns="y").assign(
        months=times[patient], event=patient % 2, sample=np.arange(120) * 7
    )
    frame = frame.sample(frac=kept, random_state=0)
    with pytest.raises(UserError, match=r"values of 'months'.*group='months'.*group='none'"):
        load(frame, **options)
    assert same(load(frame, **options, group="months").groups, frame["months"])
    independent = load(frame, **options, group="none")
    assert "sample" not in independent.names
    assert same(load(frame.assign(patient=patient[frame.index]), **options).groups, patient[frame.index])


def test_a_cohort_is_asked_about_only_if_it_is_scored(load):
    frame, patient = cohort(40, 3, noise=None, features=10)
    frame = frame.drop(columns="y").assign(months=TIMES[patient], event=patient % 2)
    schema = load(frame, **SURVIVAL, group="none").schema
    assert len(load_new_samples(frame, schema).values) == 120
    with pytest.raises(UserError, match="group='months'"):
        load_new_samples(frame, schema, **SURVIVAL)
    assert same(load_new_samples(frame, schema, **SURVIVAL, group="months").groups, patient)
    with pytest.raises(UserError, match="cannot be patients"):
        load(frame, **SURVIVAL, group="event")


@pytest.mark.parametrize("rows", [60, 300, 2000])
@pytest.mark.parametrize(
    "rounded",
    [
        np.rint,
        lambda y: (np.rint(y) / 7).round(1),
        lambda y: np.log(np.ceil(y)),
        lambda y: np.minimum(y, 36).round(1),
        lambda y: np.where(y > 24, 6 * np.rint(y / 6), np.rint(y)),
        lambda y: 2.0 ** np.rint(np.log2(y)),
    ],
)
def test_ties_from_rounding_are_no_patients(rows, rounded, load):
    frame, _ = cohort(rows, 1, noise=None, features=4, seed=rows)
    y = np.exp(3 + 0.6 * frame["g0"] + 0.4 * np.random.default_rng(6).normal(size=rows))
    assert load(frame.assign(y=rounded(y)), target="y", task="regression").describe()["groups"] == rows

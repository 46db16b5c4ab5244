"""`--where`, `--validate-on`, `--align` and the columns that describe the patients."""

import numpy as np
import pandas as pd
import pytest

from raymeta.data import DataOptions, load_dataset, load_new_samples
from raymeta.errors import UserError
from raymeta.reading.new_samples import load_held_out


@pytest.fixture
def cohort():
    """Read counts from three sites, each with its own bias for every gene."""
    rng = np.random.default_rng(0)
    sites = np.arange(90) // 30
    means = rng.lognormal(4, 1.5, 60) * rng.lognormal(0, 0.3, (3, 60))[sites]
    frame = pd.DataFrame(rng.poisson(means * rng.uniform(1, 4, (90, 1)))).add_prefix("G")
    frame.insert(0, "row", np.arange(90) + 1)
    return frame.assign(
        site=np.array(["Oslo", "Lyon", "Bern"])[sites],
        age=np.where(np.arange(90) == 0, np.nan, rng.integers(30, 80, 90)),
        ER=(rng.random(90) < 0.2 + 0.3 * sites).astype(int),
        seen=pd.date_range("2020-01-01", periods=90).astype(str),
        state=["ill", "well"] * 45,
    )


@pytest.mark.parametrize(
    ("where", "query"),
    [
        ("site=oslo", "site == 'Oslo'"),
        ("site = Oslo, Bern", "site != 'Lyon'"),
        ("site!=Oslo", "site != 'Oslo'"),
        (["age>=50", "ER==1.0"], "age >= 50 and ER == 1"),
        ("age<55.5", "age < 55.5"),
        ("seen<=2020-02-10", "row <= 41"),
    ],
)
def test_where_keeps_the_rows_that_pandas_keeps(cohort, load, where, query):
    dataset = load(cohort, target="state", where=where)
    assert dataset.samples.astype(int).tolist() == cohort.query(query)["row"].tolist()
    assert dataset.dropped["row"] == "a row number"


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("site", "is no condition"),
        ("place=Oslo", "column 'place'"),
        ("site!=Olso", "no row of 'site' is 'Olso'"),
        ("site>3", "compares numbers"),
        (["site=Oslo", "site=Lyon"], "COLUMN=A,B"),
    ],
)
def test_a_slip_in_a_condition_is_refused(cohort, load, where, message):
    with pytest.raises(UserError, match=message):
        load(cohort, target="state", where=where)


def test_where_chooses_among_the_labels_of_one_sample(assay, load, write):
    labels = pd.concat([assay[["sample", "label"]].assign(reader=name) for name in "AB"], ignore_index=True)
    labels.loc[30:, "label"] = ["normal", "tumour"] * 15
    options = {"labels": write(labels.to_csv(index=False)), "target": "label"}
    with pytest.raises(UserError, match="more than one 'label'"):
        load(assay.drop(columns="label"), **options)
    assert load(assay, **options, where="reader=A").y.tolist() == [1, 0, 1] * 10


def test_a_held_out_cohort_has_no_say_in_the_training_values(cohort, load):
    options = DataOptions(target="state", validate_on="site=Bern")
    dataset = load_dataset(cohort, options)
    alone = load(cohort[:60], target="state", drop="site")
    assert (dataset.names, dataset.held_out) == (alone.names, 30)
    np.testing.assert_array_equal(dataset.values, alone.values)
    schema = dataset.schema.for_features(["G1", "age"])
    held = load_held_out(cohort, options, schema)
    np.testing.assert_array_equal(held.values, load_new_samples(cohort[60:], schema).values)
    assert held.y.tolist() == [0, 1] * 15


def test_no_row_of_a_held_out_patient_trains(cohort, load):
    patients = [f"P{row}" for row in [*range(86), 3, 4, 5, 6]]
    dataset = load(cohort.assign(patient=patients), target="state", validate_on="site=Bern")
    assert sorted(dataset.patient_names) == sorted(set(patients[:60]) - set(patients[60:]))


def test_sites_are_standardised_after_the_transform_and_again_in_each_fold(cohort, load):
    plain = load(cohort, target="state", batch="site", keep="ER")
    dataset = load(cohort, target="state", batch="site", keep="ER", align="standardize")
    genes = [name.startswith("G") for name in dataset.names]

    def z_scores(values):
        by_site = pd.DataFrame(values[:, genes]).groupby(plain.batch)
        return by_site.transform(lambda column: (column - column.mean()) / column.std(ddof=0)).fillna(0)

    np.testing.assert_allclose(dataset.values[:, genes], z_scores(plain.values), atol=1e-4)
    np.testing.assert_array_equal(dataset.values[:, -2:], cohort[["age", "ER"]])
    for each in (plain, dataset):
        each.counts[0].transform_into(each.values, np.arange(60))
    np.testing.assert_allclose(dataset.values[:, genes], z_scores(plain.values), atol=1e-4)


def test_new_samples_are_aligned_as_the_training_sites_were(cohort, load):
    dataset = load(cohort, target="state", batch="site", align="standardize")
    new = load_new_samples(cohort.replace("Oslo", "Riga"), dataset.schema)
    np.testing.assert_allclose(new.values, dataset.values, atol=1e-4)
    assert new.batch.tolist() == [-1] * 30 + [1] * 30 + [0] * 30
    with pytest.raises(UserError, match="at least 10 samples"):
        load_new_samples(cohort[:3], dataset.schema)


def test_aligning_new_samples_leaves_covariates_alone(load):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(10, 1, (200, 3))).add_prefix("m")
    frame = frame.assign(ER=np.arange(200) % 4 == 0, psa=rng.lognormal(size=200), y=rng.integers(2, size=200))
    frame["ER"] = frame["ER"].astype(int)
    schema = load(frame, target="y", keep="psa").schema
    positive = frame[frame["ER"] == 1]
    new = load_new_samples(positive.assign(m0=positive["m0"] * 50), schema, align="standardize")
    np.testing.assert_allclose(new.values[:, 3:], positive[["ER", "psa"]], rtol=1e-6)
    np.testing.assert_allclose(new.values[:, 0].mean(), frame["m0"].mean(), rtol=1e-5)


def test_characteristics_follow_their_samples(cohort):
    options = DataOptions(target="state", batch="site", subgroups="er")
    dataset = load_dataset(cohort, options, canonical=True)
    expected = cohort.set_index("row").loc[dataset.samples.astype(int), ["ER", "site", "age"]]
    assert dataset.characteristics.to_csv(index=False) == expected.astype({"ER": float}).to_csv(index=False)
    new = load_new_samples(cohort.drop(columns="ER"), dataset.schema.for_features(["G1"]))
    assert list(new.characteristics) == ["site", "age"]

"""Files to predict."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_breast_cancer

from raymeta.data import Schema, load_new_samples
from raymeta.errors import UserError
from raymeta.reading.reference import fingerprints, panel_reference, seen_in_training

PANEL = ["hsa-miR-9-5p", "hsa-miR-1-5p", "hsa-miR-21-5p"]


@pytest.fixture
def schema(assay, load):
    return Schema.model_validate_json(
        load(assay, target="label").schema.for_features(PANEL).model_dump_json()
    )


def as_rows(frame):
    return frame.drop(columns="label").set_index("sample").T.rename_axis("probe").reset_index()


def raw(frame):
    return frame.assign(**{name: 2 ** frame[name] - 1 for name in frame.columns[1:-1]})


@pytest.mark.parametrize("rows", [30, 1])
@pytest.mark.parametrize(
    "save",
    [
        lambda frame: frame.iloc[:, ::-1].assign(extra="x").to_csv(index=False),
        lambda frame: frame[["sample", *PANEL]].to_csv(index=False, sep=";", decimal=","),
        lambda frame: frame.rename(columns=lambda name: name.replace("-", ".")).to_parquet(),
        lambda frame: frame.rename(columns={name: f"4040 : {name}" for name in PANEL}).to_csv(index=False),
        lambda frame: as_rows(frame).to_csv(index=False, sep="\t"),
        lambda frame: as_rows(frame[["sample", "label", *PANEL]]).to_csv(index=False),
    ],
)
def test_columns_are_found_by_name_however_the_file_lies(save, rows, assay, schema, write):
    new = load_new_samples(write(save(assay[:rows])), schema)
    np.testing.assert_array_equal(new.values, assay[PANEL][:rows].astype("f4"))
    assert new.samples.tolist() == assay["sample"][:rows].tolist()
    assert new.y is None


@pytest.mark.parametrize("rows", [40, 1])
@pytest.mark.parametrize("absent", [[], ["diagnosis"], ["diagnosis", "sample_id"]])
def test_without_a_header_the_training_layout_applies(absent, rows, clinic, write, load):
    frame = clinic[["sample_id", "diagnosis", "age", "site", "excess"]]
    dataset = load(write(frame.to_csv(index=False, header=False)), target=2)
    path = write(frame.drop(columns=absent)[:rows].to_csv(index=False, header=False))
    np.testing.assert_array_equal(load_new_samples(path, dataset.schema).values, dataset.values[:rows])
    with pytest.raises(UserError, match="no header and 2 columns"):
        load_new_samples(write("1,2\n3,4\n"), dataset.schema)


def test_missing_features_are_named_and_filled_only_on_request(assay, schema):
    lacking = assay.drop(columns=PANEL[1])
    with pytest.raises(UserError, match=r"lacks 1 of the model's 3 features: 'hsa-miR-1-5p'.*`fill_missing`"):
        load_new_samples(lacking, schema)
    new = load_new_samples(lacking, schema, fill_missing=True)
    assert np.isnan(new.values).all(axis=0).tolist() == [False, True, False]
    with pytest.raises(UserError, match="lacks 3 of"):
        load_new_samples(assay.drop(columns=PANEL), schema, fill_missing=True)


def test_probes_of_one_mirna_are_averaged_but_other_doubles_are_refused(assay, schema):
    column, rest = assay[PANEL[0]], assay.drop(columns=PANEL[0])
    probes = rest.assign(**{f"1 : {PANEL[0]}": column - 0.5, f"2 : {PANEL[0]}": column + 0.5})
    np.testing.assert_allclose(load_new_samples(probes, schema).values[:, 0], column, 1e-6)
    with pytest.raises(UserError, match="could be"):
        load_new_samples(rest.assign(**{"miR-9-5p": column, "hsa.miR.9.5p": column}), schema)


def test_categories_keep_their_codes_and_unseen_ones_are_told(clinic, load):
    dataset = load(clinic.assign(smoker=["Yes", "No", "No", "No"] * 10), target="diagnosis")
    frame = clinic[:4].assign(site=["ZÜRICH ", "Oslo", None, "None"], smoker=[True, False, False, True])
    new = load_new_samples(frame, dataset.schema)
    np.testing.assert_array_equal(new.values[:, [1, 4]].T, [[2, 3, np.nan, 1], [1, 0, 0, 1]])
    assert any("'Oslo'" in note for note in new.notes)
    assert new.samples.tolist() == ["0007", "0010", "0013", "0016"]


def test_words_where_numbers_were(clinic, load):
    with pytest.raises(UserError, match="'age' held numbers in training"):
        load_new_samples(clinic.assign(age="old"), load(clinic, target="diagnosis").schema)


@pytest.mark.parametrize("rows", [30, 1])
def test_raw_values_for_a_model_of_logs(rows, assay, schema):
    with pytest.raises(UserError, match=r"another scale.*align='log'"):
        load_new_samples(raw(assay)[:rows], schema)
    aligned = load_new_samples(raw(assay)[:rows], schema, align="log")
    np.testing.assert_allclose(aligned.values, assay[PANEL][:rows], atol=1e-5)
    assert load_new_samples(raw(assay)[:rows], schema, align="none").values.max() > 100


@pytest.mark.parametrize("rows", [30, 1])
def test_the_training_transform_is_applied_but_never_twice(rows, assay, load):
    dataset = load(raw(assay), target="label")
    schema, expected = dataset.schema.for_features(dataset.names[:5]), dataset.values[:rows, :5]
    np.testing.assert_array_equal(load_new_samples(raw(assay)[:rows], schema).values, expected)
    with pytest.raises(UserError, match="look logged"):
        load_new_samples(assay[:rows], schema)
    np.testing.assert_allclose(
        load_new_samples(assay[:rows], schema, align="logged").values, expected, atol=1e-5
    )


def test_another_platform_is_standardized_on_request(assay, schema):
    other = assay[PANEL] * 0.1 - 3
    with pytest.raises(UserError, match="another scale"):
        load_new_samples(other, schema)
    np.testing.assert_allclose(
        load_new_samples(other, schema, align="standardize").values, assay[PANEL], 1e-5
    )
    with pytest.raises(UserError, match="at least 10 samples"):
        load_new_samples(other[:3], schema, align="standardize")


def test_one_feature_in_another_unit_is_named(clinic, load):
    with pytest.raises(UserError, match=r"another scale.* in 'platelets'\."):
        load_new_samples(
            clinic.assign(platelets=clinic.platelets / 1000), load(clinic, target="diagnosis").schema
        )


def test_one_class_or_one_extreme_patient_is_on_scale(load):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(200, 6)) + 30 * (np.arange(200) < 20)[:, None]).add_prefix("g")
    schema = load(frame.assign(y=np.arange(200) < 20), target="y").schema
    for part in (frame[:20], frame[20:], frame[:1] + 3):
        np.testing.assert_array_equal(load_new_samples(part, schema).values, part.astype("f4"))


@pytest.fixture
def tumours(load):
    """A schema from half of WDBC, and the other half."""
    frame = load_breast_cancer(as_frame=True).frame
    panel = ["worst radius", "worst texture", "area error", "worst concavity", "worst area", "mean symmetry"]
    return panel_reference(load(frame[::2], target="target"), panel)[0], frame[1::2][[*panel, "target"]]


def test_honest_cohorts_classes_and_rows_pass(tumours):
    schema, held = tumours
    for part in (held, held[held.target == 0], held[held.target == 1], *(held[n::50] for n in range(9))):
        assert len(load_new_samples(part, schema).values) == len(part)
    for row in {*held.to_numpy().argmin(axis=0), *held.to_numpy().argmax(axis=0)}:
        assert len(load_new_samples(held.iloc[[row]], schema).values) == 1


@pytest.mark.parametrize("factor", [0.1, 10])
def test_each_column_in_another_unit_is_named(factor, tumours):
    schema, held = tumours
    for name in schema.features:
        with pytest.raises(UserError, match=f"another scale.* in '{name}'\\."):
            load_new_samples(held.assign(**{name: held[name] * factor}), schema)


def test_single_logged_rows_are_refused_without_the_large_columns(tumours):
    schema, held = tumours[0].for_features(["worst radius", "worst texture", "mean symmetry"]), tumours[1]
    for row in range(0, 280, 20):
        with pytest.raises(UserError, match="another scale"):
            load_new_samples(np.log2(1 + held.iloc[[row]]), schema)


def test_a_modest_factor_on_all_columns_is_refused(tumours):
    with pytest.raises(UserError, match="another scale"):
        load_new_samples(tumours[1] * 1.5, tumours[0])


@pytest.mark.parametrize("rows", [200, 3])
@pytest.mark.parametrize(
    ("name", "cell"),
    [("worst radius", -999), ("worst area", -999), ("worst area", 9999), ("worst radius", 1.6)],
)
def test_one_impossible_cell_is_named(name, cell, rows, tumours):
    schema, frame = tumours[0], tumours[1][:rows].copy()
    frame.iloc[2, frame.columns.get_loc(name)] = cell
    with pytest.raises(UserError, match=f"sample '3', '{name}' is {cell}"):
        load_new_samples(frame, schema)


def test_an_empty_column_is_refused_unless_a_training_class_lacked_it(assay, load):
    assay.loc[assay.label == "normal", PANEL[0]] = np.nan
    schema = panel_reference(load(assay, target="label"), PANEL)[0]
    assert not load_new_samples(assay[assay.label == "normal"], schema).unmeasured.any()
    emptied = assay.assign(**{PANEL[1]: np.nan})
    with pytest.raises(UserError, match=r"no values for 1 of .*'hsa-miR-1-5p'.*`fill_missing`"):
        load_new_samples(emptied, schema)
    assert load_new_samples(emptied, schema, fill_missing=True).unmeasured.tolist() == [False, True, False]


@pytest.mark.parametrize("levels", [2, 5, 10**6])
@pytest.mark.parametrize("seed", range(5))
def test_training_rows_are_recognised_but_strangers_with_their_names_are_not(levels, seed):
    training, strangers = np.random.default_rng(seed).integers(levels, size=(2, 200, 3))
    names = np.arange(200).astype(str)
    known = fingerprints(training, names)
    assert seen_in_training(fingerprints(training[50:90], names[50:90]), known).all()
    assert seen_in_training(fingerprints(strangers, names), known).mean() <= 0.03
    if levels > 5:
        mixed = fingerprints(np.vstack([strangers[:199], training[7]]), names)
        assert np.flatnonzero(seen_in_training(mixed, known)).tolist() == [199]


def test_labels_of_an_external_cohort(assay, write, load):
    assay["label"] = ["LumA", "Control", "LumB", "Other", "Control"] * 6
    schema = load(assay, target="label", classes="tumour=LumA+LumB,normal=Control").schema
    assert schema.classes == ["normal", "tumour"]
    assert load_new_samples(assay, schema, target="label").y.tolist() == [1, 0, 1, 0] * 6
    cohort = assay.assign(label=[1, 1, 0] * 10)
    with pytest.raises(UserError, match=r"holds '0', '1'.*`classes` normal="):
        load_new_samples(cohort, schema, target="label")
    labels = write(cohort[["sample", "label"]][::-1].to_csv(index=False))
    new = load_new_samples(as_rows(cohort), schema, labels=labels, classes="tumour=1,normal=0")
    assert new.y.tolist() == [1, 1, 0] * 10


def test_a_row_of_missing_values_keeps_its_place(assay, schema, write):
    frame = assay[PANEL][:4].copy()
    frame.iloc[1] = np.nan
    for source in (frame, write(frame.to_csv(index=False, na_rep="NA"))):
        np.testing.assert_array_equal(load_new_samples(source, schema).values, frame.astype("f4"))


def test_z_scores_are_not_on_a_scale_that_starts_at_zero(load):
    frame = pd.DataFrame(np.random.default_rng(0).exponential(1, (60, 5)).clip(0.3) - 0.3).add_prefix("g")
    schema = load(frame.assign(y=[0, 1] * 30), target="y").schema
    with pytest.raises(UserError, match="another scale"):
        load_new_samples((frame - frame.mean()) / frame.std(), schema)


def test_one_logged_row_of_assorted_measurements(load):
    frame = pd.DataFrame(np.random.default_rng(0).uniform(1, 9, (40, 7)) * [90, 200, *[0.01] * 5]).add_prefix(
        "m"
    )
    schema = load(frame.assign(y=[0, 1] * 20), target="y").schema
    with pytest.raises(UserError, match=r"another scale.* in 'm0', 'm1'\."):
        load_new_samples(np.log1p(frame[:1]), schema)


def test_natural_logs_are_refused_though_most_ranges_overlap(load):
    levels = np.repeat([3, 14], [8, 4])
    frame = pd.DataFrame(np.random.default_rng(0).normal(levels, 1, (100, 12))).add_prefix("g")
    schema = load(frame[:70].assign(y=[0, 1] * 35), target="y").schema
    assert len(load_new_samples(frame[70:], schema).values) == 30
    with pytest.raises(UserError, match="another scale"):
        load_new_samples(frame[70:] * np.log(2), schema)

"""What becomes a feature, and of which kind."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from raymeta.data import DataOptions, load_dataset
from raymeta.data.names import is_mirna, make_unique, match_names, name_key
from raymeta.errors import UserError

ROWS = 200


def table(**columns):
    rng = np.random.default_rng(0)
    return pd.DataFrame({**columns, "x": rng.normal(size=ROWS), "y": rng.choice(["a", "b"], ROWS)})


def measured(*words):
    return [*words, *np.random.default_rng(1).normal(50, 9, ROWS - len(words)).round(1).astype(str)]


def cycled(*values):
    return np.resize(np.array(values, dtype=object), ROWS)


def test_missing_marks(load):
    marks = ["", "NA", "n/a", "?", "NaN", "null", "#N/A", "#DIV/0!", ".", "-", "None", "inf"]
    dataset = load(table(v=measured(*marks)), target="y")
    assert not dataset.categories
    assert np.isnan(dataset.values[:, 0]).tolist() == [True] * len(marks) + [False] * (ROWS - len(marks))
    assert dataset.describe()["missing_values"] == len(marks)


def test_one_stray_word_leaves_a_column_numeric_and_is_named(load):
    dataset = load(
        table(v=measured("haemolysed", "<0.5", "1,5"), grade=["X", *cycled(1, 2, 3)[1:]]), target="y"
    )
    assert not dataset.categories
    np.testing.assert_array_equal(dataset.values[:3, 0], [np.nan, 0.5, 1.5])
    assert any("'haemolysed'" in note for note in dataset.notes)


def test_many_distinct_words_make_a_column_categorical(load):
    codes = [f"V{row}" for row in range(8)] + [f"{250 + row % 40}.1" for row in range(ROWS - 8)]
    assert len(load(table(diag=codes), target="y").categories[0]) == 48


@pytest.mark.parametrize(
    ("cells", "levels"),
    [
        (["None", ">7", ">8", "NA"], [">7", ">8", "None"]),
        (["Yes", "yes ", "Yes", " NO", "No", "No", "-"], ["No", "Yes"]),
        (["+", "-"], ["+", "-"]),
        (["AA", "Aa", "aa"], ["AA", "Aa", "aa"]),
        (["1", "2a", "2b", "3", "1.0"], ["1", "3", "2a", "2b"]),
        (["0", "0", "1-2", "3+"], ["0", "1-2", "3+"]),
        (["1", "2", "2a", "3"], ["1", "2", "3", "2a"]),
        (["T1a", "T2", "T3"], ["T1a", "T2", "T3"]),
    ],
)
def test_categories(cells, levels, load):
    assert sorted(load(table(v=cycled(*cells)), target="y").categories[0]) == sorted(levels)


SHUFFLED = np.random.default_rng(2).permutation(ROWS)


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("id", SHUFFLED * 7 + 100_000_000),
        ("PatientID", SHUFFLED // 10),
        ("Sample code number", SHUFFLED * 3),
        ("encounter_id", SHUFFLED * 3),
        ("Unnamed: 0", np.sort(SHUFFLED) * 2),
        ("anything", np.arange(ROWS) + 1),
        ("anything", SHUFFLED),
        ("anything", [f"{row * 3:05d}" for row in SHUFFLED]),
        ("anything", [f"K-{row // 4}" for row in SHUFFLED]),
        ("anything", [f"{row * 2654435761:x}z" for row in SHUFFLED]),
    ],
)
def test_identifiers_are_never_features(name, cells, load):
    dataset = load(table(**{name: cells}), target="y")
    assert dataset.names == ["x"]
    assert list(dataset.dropped) == [name]


@pytest.mark.parametrize(
    ("name", "cells"),
    [
        ("M27891_at", SHUFFLED * 37 - 900),
        ("ID1", SHUFFLED * 3),
        ("lipid", SHUFFLED * 3),
        ("PT", SHUFFLED // 10),
        ("patient_comorbidity_index", SHUFFLED // 10),
        ("number_inpatient", SHUFFLED // 10),
        ("admission_type_id", SHUFFLED % 8),
        ("id", SHUFFLED % 3),
    ],
)
def test_distinct_numbers_or_an_id_name_alone_make_no_identifier(name, cells, load):
    dataset = load(table(**{name: cells}), target="y")
    assert dataset.names == [name, "x"]
    assert dataset.describe()["groups"] == ROWS


def test_long_numeric_ids_stay_exact(write, load):
    ids = SHUFFLED + 10**17
    frame = table(id=ids)
    for source in (frame, write(frame.to_csv(index=False))):
        assert load(source, target="y").samples.tolist() == list(map(str, ids))


def test_dropped_columns_have_reasons(load):
    frame = table(
        born=cycled("1950-01-02", "3/4/1961"), blank=np.nan, same="ok", site=cycled("p", "q"), z=0.0
    )
    dataset = load(frame, target="y", drop="Site")
    assert dataset.names == ["z", "x"]
    assert dataset.dropped == {
        "born": "dates",
        "blank": "no values",
        "same": "the same text in every row",
        "site": "named by --drop",
    }
    assert dataset.samples[:2].tolist() == ["1", "2"]
    assert not dataset.has_ids


def test_duplicate_and_awkward_names_stay_as_they_are(write, load):
    rows = "".join(f"{row}.1,{row}.2,{row}.3,{row}.4,{row}.5,{row % 2}\n" for row in range(9))
    dataset = load(write("<script>,=1+1,$x_$,TP53,TP53,y\n" + rows), target="y")
    assert dataset.names == ["<script>", "=1+1", "$x_$", "TP53", "TP53.1"]
    assert dataset.values[0].tolist() == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5])


@pytest.mark.parametrize("copy", [{"a": 0, "b": 1}, {"a": "well", "b": "ill"}, {"a": 7.5, "b": -2.5}])
def test_a_copy_of_the_target_stops_the_run(copy, load):
    frame = table()
    frame["status"] = frame.y.map(copy).mask(frame.index < 5)
    with pytest.raises(UserError, match=r"'status' is the target 'y' under another name.*drop='status'"):
        load(frame, target="y")
    assert load(frame, target="y", drop="status").names == ["x"]


def test_a_copy_is_found_after_classes_are_merged(load):
    frame = table(code=cycled(1, 2, 3), subtype=cycled("p", "q", "r")).drop(columns="y")
    with pytest.raises(UserError, match="'code' is the target"):
        load(frame, target="subtype", classes="pq=p+q,r")


def test_a_perfect_feature_is_no_copy(load):
    frame = table()
    frame["gene"] = (frame.y == "a") * 100 + frame.x
    assert load(frame, target="y").names == ["x", "gene"]


def test_an_allowed_column_competes_like_any_other(write, load):
    frame = table(serial=np.arange(ROWS), days_to_relapse=SHUFFLED * 1.5, age=SHUFFLED % 40)
    left_out = [each for each in load(frame, target="y").decisions if each.choice == "left_out"]
    assert [each.option for each in left_out] == ["allow", "allow"]
    dataset = load(frame, target="y", allow="serial,days_to_relapse", keep="age")
    assert (dataset.names, dataset.keep) == (["serial", "days_to_relapse", "age", "x"], [2])

    labels = write(frame[["y", "days_to_relapse", "age"]].to_csv(index=False))
    dataset = load(frame[["x"]], labels=labels, target="y", allow="days_to_relapse,age", keep="age")
    assert (dataset.names, dataset.keep) == (["x", "age", "days_to_relapse"], [1])


@pytest.mark.parametrize(
    "name",
    [
        "diagnostics_Image-original_Mean",
        "diagnostics_Mask.original_VoxelNum",
        "T2_diagnostics_Image-interpolated_Minimum",
        "general_info_VoxelNum",
    ],
)
def test_the_diagnostics_of_pyradiomics_are_no_features(name, load):
    frame = table(**{name: SHUFFLED * 1.5}, diagnostics_ordered=SHUFFLED % 4)
    assert load(frame, target="y").names == ["diagnostics_ordered", "x"]
    assert name in load(frame, target="y", allow=name).names


def test_keep_batch_and_a_fixed_panel(assay, write, load):
    frame = assay.assign(age=np.arange(30) * 2 + 20, plate=["p1"] * 15 + ["p2"] * 15)
    panel = write("miRNA\nhsa.miR.3.5p\n\nmiR-1-5p\n", "panel.txt")
    dataset = load(frame, target="label", keep="Age", batch="plate", features=panel)
    assert (dataset.keep, dataset.fixed_panel) == ([80], [2, 0])
    assert dataset.batch.tolist() == [0] * 15 + [1] * 15
    assert dataset.dropped["plate"] == "the batch"
    earlier = write("feature,frequency,final\nage,1.0,True\nhsa-miR-1-5p,0.2,False\n", "panel.csv")
    assert load(frame, target="label", features=earlier).fixed_panel == [80]
    assert load(frame, target="label", features=["age", "hsa-miR-2-5p"]).fixed_panel == [80, 1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"target": "lable"}, "`target`: There is no column 'lable'. Did you mean 'label'"),
        ({"target": "0"}, "Positions run from 1"),
        ({"target": None}, "`target`.*few values: 'label'"),
        ({"drop": "nothing"}, "`drop`: There is no column"),
        ({"keep": "label"}, "both `target` and `keep`"),
        ({"allow": "sample", "drop": "sample"}, "both `allow` and `drop`"),
        ({"features": ["sample", "zzz"]}, "'sample', 'zzz'.*'sample' was dropped"),
        ({"transform": "sqrt"}, "`transform` cannot be 'sqrt'"),
        ({"group_pattern": "("}, "not a regular expression"),
        ({"targt": "label"}, "Did you mean 'target'"),
    ],
)
def test_mistaken_options(options, message, assay, load):
    with pytest.raises(UserError, match=message):
        load(assay, **{"target": "label", **options})


def test_double_precision_keeps_the_hash(assay):
    options = DataOptions(target="label")
    exact = load_dataset(assay, options, dtype=np.float64)
    np.testing.assert_array_equal(exact.values, assay.iloc[:, 1:-1])
    assert exact.hash == load_dataset(assay, options).hash
    assert exact.hash != load_dataset(assay[::-1], options).hash
    assert DataOptions(**options.model_dump(mode="json")) == options


def test_spellings_of_a_name():
    same = ["hsa-miR-9-5p", "hsa.miR.9.5p", "4040 : hsa-miR-9-5p", "X4040...hsa.miR.9.5p", "MIR_9_5P"]
    assert len(set(map(name_key, same))) == 1
    apart = ["miR-1-1", "miR-11", "miR-11*", "mmu-miR-11", "CD4+", "CD4-", "CD4"]
    assert len(set(map(name_key, apart))) == len(apart)
    assert [is_mirna(name) for name in ("hsa.let.7a.5p", "MIRLET", "TP53")] == [True, False, False]
    assert match_names(["a", "A", "ENSG00000141510"], ["ENSG00000141510.16", "A"]) == [[], [1], [0]]


@given(st.lists(st.sampled_from(["a", "a.1", "a.2", "b"])))
def test_unique_names_keep_the_first_of_each(names):
    unique = make_unique(names)
    assert len(set(unique)) == len(names)
    assert all(unique[names.index(name)] == name for name in names)

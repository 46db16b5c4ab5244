"""Classes, labels in another file, and genes as rows."""

import numpy as np
import pandas as pd
import pytest

from raymeta.errors import UserError


def labelled(*labels, repeats=6):
    labels = list(labels) * repeats
    return pd.DataFrame({"x": np.random.default_rng(0).normal(size=len(labels)), "y": labels})


def as_rows(assay):
    return assay.drop(columns="label").set_index("sample").T.rename_axis("gene").reset_index()


def test_spaces_and_case_make_no_new_class_and_unlabelled_rows_are_counted(load):
    dataset = load(
        labelled("Tumour", "tumour ", "Tumour", " NORMAL", "Normal", "Normal.", "Normal", "", "NA"),
        target="y",
    )
    assert dataset.describe()["classes"] == {"Normal": 24, "Tumour": 18}
    assert dataset.unlabelled == 12
    assert dataset.samples[6:8].tolist() == ["7", "10"]


@pytest.mark.parametrize(
    ("negative", "positive"),
    [
        ("B", "M"), ("benign", "malignant"), ("No", "Yes"), (0, 1), (2.0, 4.0), (-1, 1), (False, True),
        ("Non-Tumor Tissue", "Liver Tumor"), ("control", "AD"), ("normal", "abnormal"), ("Alive", "Dead"),
        ("no-recurrence-events", "recurrence-events"), ("tested_negative", "tested_positive"), ("ER-", "ER+"),
        ("nonresponder", "responder"), ("disease-free", "disease"),
    ],
)  # fmt: skip
def test_the_positive_class_is_the_expected_one_even_when_commoner(negative, positive, load):
    dataset = load(labelled(negative, positive, positive), target="y")
    assert dataset.labels[1] == dataset.positive
    assert any(repr(dataset.classes[dataset.positive]) in note for note in dataset.notes)


def test_positive_class_by_rarity_or_by_request(load):
    frame = labelled("ALL", "AML", "AML")
    assert load(frame, target="y").positive == 0
    assert load(frame, target="y", positive="aml").positive == 1
    assert load(labelled("a", "b", "c"), target="y").positive is None


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        ("a,b", {"A": 6, "B": 6}),
        (["A", "HER2+"], {"A": 6, "HER2+": 6}),
        ("t=A+B+HER2+,n=>=30", {"t": 18, "n": 6}),
        (["t=A,B", ">=30"], {"t": 12, ">=30": 6}),
        ("t=A+B,HER2+", {"t": 12, "HER2+": 6}),
        ("t=*,n=B", {"t": 18, "n": 6}),
        ("A+B,*", {"A+B": 12, "HER2+": 6, ">=30": 6}),
        ({"t": ["A", "HER2+"], "n": "B"}, {"t": 12, "n": 6}),
    ],
)
def test_classes_are_kept_or_merged(classes, expected, load):
    assert (
        load(labelled("A", "B", "HER2+", ">=30"), target="y", classes=classes).describe()["classes"]
        == expected
    )


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (labelled("a", "A "), {}, "only one class"),
        (labelled(*(f"S{row}" for row in range(30)), repeats=1), {}, "too many for classes"),
        (labelled("a", "b"), {"classes": "a,c"}, "There is no class 'c'"),
        (labelled("a", "b"), {"classes": "a"}, "only one class"),
        (labelled("a", "b"), {"classes": ["p=a", "q=a+b"]}, "'a' in both"),
        (labelled("a", "b"), {"positive": "c"}, "`positive`: There is no class"),
        (labelled("a", "b", "c"), {"positive": "c"}, "needs two classes"),
    ],
)
def test_unusable_targets(frame, options, message, load):
    with pytest.raises(UserError, match=message):
        load(frame, target="y", **options)


@pytest.mark.parametrize("arrange", [lambda assay: assay.drop(columns="label"), as_rows])
@pytest.mark.parametrize(
    "save",
    [
        lambda labels: labels[::-1].to_csv(index=False),
        lambda labels: labels[::-1].to_csv(index=False, header=False),
        lambda labels: labels[::-1].reset_index(drop=True).to_csv(),
        lambda labels: labels.assign(sample=labels["sample"].str.lower())[::-1].to_csv(index=False),
        lambda labels: labels.label.to_csv(index=False),
        lambda labels: labels.label.to_csv(index=False, header=False),
        lambda labels: labels.label.to_csv(),
        lambda labels: labels[::-1].to_csv(index=False, sep=" "),
    ],
)
def test_labels_join_by_id_or_else_by_position(arrange, save, assay, write, load):
    labels = write(save(assay[["sample", "label"]]), "labels.csv")
    assert (
        load(write(arrange(assay).to_csv(index=False)), labels=labels).hash
        == load(assay, target="label").hash
    )


def test_other_columns_of_a_labels_file_are_features_only_with_keep(assay, write, load):
    sheet = assay[["sample", "label"]].assign(
        age=np.arange(30) * 3, patient=np.arange(30) // 2, plate=[1, 2] * 15
    )
    labels = write(sheet[:1:-1].to_csv(index=False))
    plain = load(as_rows(assay), labels=labels, target="label")
    assert (len(plain.names), plain.unlabelled, plain.describe()["groups"]) == (80, 2, 14)
    kept = load(as_rows(assay), labels=labels, target="label", keep="age", batch="plate")
    assert kept.values[:, kept.keep[0]].tolist() == list(range(6, 90, 3))
    assert kept.batch.tolist() == [0, 1] * 14


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [("{:03d}", "{}"), ("X{}.a", "{}-a"), ("TCGA.AB.{:04d}.01A.11R", "TCGA-AB-{:04d}"), ("{}", "{}.0")],
)
def test_ids_join_as_programs_respell_them(ours, theirs, assay, write, load):
    data = assay.drop(columns="label").assign(sample=[ours.format(row * 2 + 1) for row in range(30)])
    sheet = pd.DataFrame({"id": [theirs.format(row * 2 + 1) for row in range(30)], "label": assay.label})
    dataset = load(data, labels=write(sheet[::-1].to_csv(index=False)))
    assert dataset.labels.tolist() == [1, 0, 1] * 10
    assert dataset.samples.tolist() == data["sample"].tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda sheet: sheet.assign(sample="Z" + sheet["sample"]), r"\('ZS00'.*do not match.*\('S00'"),
        (lambda sheet: sheet[["label"]][:25], "25 rows, but the data has 30 rows"),
        (lambda sheet: pd.concat([sheet, sheet[:1].assign(label="normal")]), "'S00' more than one 'label'"),
        (lambda sheet: sheet.assign(stage=[1, 2] * 15), "`target`: one of"),
    ],
)
def test_labels_that_do_not_fit(change, message, assay, write, load):
    with pytest.raises(UserError, match=message):
        load(
            assay.drop(columns="label"), labels=write(change(assay[["sample", "label"]]).to_csv(index=False))
        )


def test_a_square_table_asks_for_its_orientation(write, load):
    values = np.random.default_rng(0).normal(size=(8, 8)).round(2)
    data, labels = write(pd.DataFrame(values).to_csv(index=False, header=False)), write("0\n1\n" * 4, "y.txt")
    with pytest.raises(UserError, match="orientation='samples-in-rows'"):
        load(data, labels=labels)
    for orientation, expected in (("samples-in-rows", values), ("samples-in-columns", values.T)):
        np.testing.assert_allclose(load(data, labels=labels, orientation=orientation).values, expected, 1e-6)


def test_genes_as_rows_with_a_row_of_classes_and_annotations(assay, write, load):
    frame = assay.set_index("sample")[["label", *assay.columns[1:-1]]].T.rename_axis("Gene ID").reset_index()
    frame.insert(1, "Description", ["", *(f"micro RNA {row}" for row in range(80))])
    frame.insert(2, "Length", ["", *range(500, 660, 2)])
    dataset = load(write(frame.to_csv(index=False)), target="label")
    assert dataset.hash == load(assay, target="label").hash
    assert set(dataset.dropped) == {"Description", "Length"}


def test_a_missing_label_keeps_its_place(assay, write, load):
    labels = write("label\n" + "\n".join(assay.label.mask(assay.index == 3, "NA")) + "\n\n")
    dataset = load(assay.iloc[:, 1:-1], labels=labels)
    assert (dataset.unlabelled, dataset.samples[2:4].tolist()) == (1, ["3", "5"])


def test_labels_on_another_sheet(assay, tmp_path, load):
    book = tmp_path / "book.xlsx"
    with pd.ExcelWriter(book) as writer:
        assay.drop(columns="label").to_excel(writer, sheet_name="data", index=False)
        assay[["sample", "label"]].to_excel(writer, sheet_name="all", index=False)
        assay[["sample", "label"]][:20].to_excel(writer, sheet_name="some", index=False)
    assert len(load(book, labels=book, target="label").labels) == 30
    assert len(load(book, labels=f"{book}:some").labels) == 20


def test_classes_in_place_of_sample_names(assay, write, load):
    dataset = load(write(assay.set_index("label").iloc[:, 1:].T.to_csv(index_label="class")), target="class")
    np.testing.assert_array_equal(dataset.values, assay.iloc[:, 1:-1].astype("f4"))
    assert (dataset.labels.tolist(), dataset.describe()["groups"]) == ([1, 0, 1] * 10, 30)

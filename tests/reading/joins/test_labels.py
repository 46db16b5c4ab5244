"""Labels in another file, and genes as rows."""

import numpy as np
import pandas as pd
import pytest

from raymeta.errors import UserError


def as_rows(assay):
    return assay.drop(columns="label").set_index("sample").T.rename_axis("gene").reset_index()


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
        (lambda sheet: sheet[["label"]][:25], "25 rows in the labels file, but the data has 30 rows"),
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

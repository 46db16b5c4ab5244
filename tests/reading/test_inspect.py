"""`raymeta inspect`, and the public tables as they lie."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

import raymeta
from raymeta.cli import main
from raymeta.data import load_new_samples, read_table
from raymeta.errors import UserError


def run(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main(["inspect", *map(str, arguments)])
    return stop.value.code, *capsys.readouterr()


def test_command(clinic, write, capsys):
    path = write(clinic.to_csv(index=False))
    status, out, _ = run(capsys, path, "--target", "diagnosis", "--drop", "age", "--json")
    found = json.loads(out)
    assert (status, found["samples"], found["features"], found["groups"]) == (0, 40, 3, 40)
    assert found["classes"] == {"benign": 20, "malignant": 20}
    _, out, _ = run(capsys, path, "--target", "diagnosis")
    for part in ("3 numeric, 1 categorical", "malignant: 20 (positive)", "'sample_id': a sample identifier"):
        assert part in out
    status, _, error = run(capsys, path, "--target", "diagnose")
    assert status == 2
    assert "Did you mean 'diagnosis'" in error


def test_without_a_target_it_suggests_one(assay):
    found = raymeta.inspect(assay)
    assert (found["samples"], found["classes"]) == (30, {})
    assert "few values: 'label'" in found["notes"][0]
    assert raymeta.inspect(assay.iloc[:, :-1].set_index("sample").T.rename_axis("gene"))["samples"] == 30


def test_it_tells_what_would_stop_or_mislead_fit(clinic):
    frame = clinic.assign(diagnosis=["a"] * 37 + ["b"] * 3, plate=[1] * 20 + [2] * 17 + [3] * 3)
    notes = " ".join(raymeta.inspect(frame, target="diagnosis", batch="plate")["notes"])
    assert "confounded" in notes
    assert "fit will stop: Class 'b' has only 3 samples" in notes


BRCA = "brca/miRNA-Combine-Dataset"
GOLUB = {"labels": "microarray/golub/actual.csv"}
TISSUES = {"target": "Tissue", "classes": "Liver Tumor Tissue,Liver Non-Tumor Tissue"}
# File, options, features, rows of each class, patients, transform.
PUBLIC = [
    (f"{BRCA}.xlsx", {"target": "label"}, 587, [41, 41, 24, 86, 39], 190, "none"),
    (f"{BRCA}.xlsx", {"target": "Label", "sheet": 2}, 296, [86, 39, 24, 41, 41], 190, "none"),
    (f"{BRCA}_DEGs_Zscore.csv", {"labels": "brca/label.csv"}, 208, [41, 41, 24, 86, 39], 231, "none"),
    (
        "brca/GSE58606_data.csv.gz",
        {"target": "target", "drop": "target_actual"},
        1926,
        [11, 122],
        133,
        "none",
    ),
    ("wisconsin/breast-cancer-wisconsin.data", {"target": "last"}, 9, [458, 241], 645, "none"),
    ("wisconsin/wdbc_data.csv", {"target": "diagnosis"}, 30, [357, 212], 569, "none"),
    ("microarray/ALLAML.mat", {}, 7129, [47, 25], 72, "none"),
    ("microarray/Prostate-GE.mat", {"target": "Y"}, 5966, [50, 52], 102, "none"),
    ("microarray/arcene.mat", {}, 10000, [112, 88], 200, "none"),
    ("microarray/SRBCT.arff.gz", {}, 2308, [29, 25, 11, 18], 82, "none"),  # rows 10 and 73 are near-copies
    (
        "microarray/colon/alon_inputs.csv.gz",
        {"labels": "microarray/colon/alon_outputs.csv"},
        2000,
        [22, 40],
        62,
        "log",
    ),
    ("microarray/golub/data_set_ALL_AML_train.csv.gz", GOLUB, 7129, [27, 11], 38, "log"),
    ("microarray/golub/data_set_ALL_AML_independent.csv.gz", GOLUB, 7129, [20, 14], 34, "log"),
    ("diabetes/diabetes_data_upload.csv", {"target": "class"}, 16, [200, 320], 520, "none"),
    (
        "diabetes/diabetes_binary_5050split_health_indicators_BRFSS2015.csv.zip",
        {"target": 1},
        21,
        [35346] * 2,
        70692,
        "none",
    ),
    ("diabetes/dataset_diabetes.zip", {"target": "readmitted"}, 45, [11357, 35545, 54864], 71518, "none"),
    ("geo/GSE14520-GPL571_series_matrix.txt.gz", TISSUES, 22268, [19, 22], 22, "none"),
    ("clinical/gbsg2.csv", {"target": "cens", "drop": "time"}, 8, [387, 299], 686, "none"),
    ("clinical/acute_inflammations_diagnosis.data", {"target": 8, "drop": 7}, 6, [70, 50], 120, "none"),
]


@pytest.mark.parametrize("case", PUBLIC, ids=lambda case: case[0])
@pytest.mark.slow
def test_public_tables(case, shared, load, monkeypatch):
    monkeypatch.chdir(shared / "data")
    path, options, *expected = case
    dataset = load(path, **options)
    found = dataset.describe()
    assert [
        found["features"],
        list(found["classes"].values()),
        found["patients"],
        found["transform"],
    ] == expected
    assert found["largest_group"] <= 0.05 * found["samples"]
    schema = dataset.schema.for_features(dataset.names[-20:])
    new = load_new_samples(path, schema, sheet=options.get("sheet"))
    np.testing.assert_array_equal(new.values[: len(dataset.values)], dataset.values[:, -20:])


def test_a_sequenced_cohort_to_an_array_cohort(shared, load):
    cohort = shared / "data/brca/GSE58606_data.csv.gz"
    with pytest.raises(UserError, match="'target_actual' is the target"):
        load(cohort, target="target")
    brca = load(shared / f"data/{BRCA}.xlsx", target="label", classes="tumour=*,normal=Controldata")
    panel = ["hsa-miR-21-5p", "hsa-miR-139-5p", "hsa-miR-183-5p", "hsa-miR-10b-5p", "hsa-miR-145-5p"]
    schema, labels = brca.schema.for_features(panel), {"target": "target", "classes": "tumour=1,normal=0"}
    with pytest.raises(UserError, match="another scale"):
        load_new_samples(cohort, schema, **labels)
    new = load_new_samples(cohort, schema, align="standardize", **labels)
    tumours = new.y == brca.positive
    assert tumours.sum() == 122
    assert new.values[tumours, 0].mean() > new.values[~tumours, 0].mean()


def test_golub_test_part_is_on_the_training_scale(shared, load):
    folder = shared / "data/microarray/golub"
    schema = load(folder / "data_set_ALL_AML_train.csv.gz", labels=folder / "actual.csv").schema
    new = load_new_samples(
        folder / "data_set_ALL_AML_independent.csv.gz", schema, labels=folder / "actual.csv"
    )
    assert (new.samples[:3].tolist(), np.bincount(new.y).tolist()) == (["39", "40", "42"], [20, 14])


def test_a_table_that_is_not_utf8(shared):
    table = read_table(shared / "data/genesets/miRTarBase_SE_WR.csv.gz")
    assert len(table) == 14183 - 317
    assert (table["Species (miRNA)"] == "Homo sapiens").sum() == 11177


def test_names_are_printed_in_an_ascii_locale(clinic, write):
    path = write(clinic.replace("benign", "bénin").to_csv(index=False))
    done = subprocess.run(
        [sys.executable, "-m", "raymeta", "inspect", path, "--target", "diagnosis"],
        env=os.environ | {"LC_ALL": "C", "PYTHONCOERCECLOCALE": "0", "PYTHONUTF8": "0"},
        capture_output=True,
        check=True,
    )
    assert "bénin: 20" in done.stdout.decode()


@pytest.mark.parametrize(
    ("path", "features", "patients", "events"),
    [
        ("survival/nsbcd", 549, 115, 38),
        ("survival/gse7390", 80, 198, 51),
        ("survival/whas500", 13, 500, 215),
        ("survival/flchain", 8, 7874, 2169),
        ("regression/labor_proteomics", 1317, 53, None),
        ("regression/gasoline", 401, 60, None),
        ("regression/parkinsons", 19, 42, None),
    ],
)
def test_public_tables_of_numbers_and_survival(path, features, patients, events, shared, load):
    options = {"time": "time", "event": "event"} if events else {"target": "y"}
    found = load(shared / f"data/{path}.csv.gz", **options).describe()
    assert found["task"] == path.split("/")[0]
    assert (found["features"], found["patients"], found["outcome"].get("events")) == (
        features,
        patients,
        events,
    )

import gzip

import numpy as np
import pandas as pd
import pytest

from raymeta import UserError
from raymeta.data import DataOptions, load_dataset
from raymeta.studies.explain.clinical import Clinical
from raymeta.studies.explain.pathways import Pathways, read_gene_sets
from raymeta.studies.explain.survival import Outcomes


def outcomes(data, clinical, *, time="days", event="status", value="Dead", tumours=(), sheet=None, **options):
    dataset = load_dataset(data, DataOptions(**{"target": "kind"} | options))
    table = Clinical.read(clinical, dataset, sheet=sheet, id_column=None, needed=[time, event])
    found = Outcomes.read(
        table, dataset, time=time, event=event, event_values=[value], adjust=[], tumours=tumours
    )
    return dict(zip(dataset.samples[found.samples], zip(found.time, found.event, strict=True), strict=True))


def test_a_clinical_table_gives_the_same_however_it_is_saved(study, tmp_path):
    data, clinical = study
    expected = {f"{row.barcode}-01A": (row.days, row.status == "Dead") for row in clinical.itertuples()}
    assert outcomes(data, clinical) == expected
    untidy = clinical.assign(barcode=clinical["barcode"].str.replace("-", ".").str.lower())
    untidy.loc[::3, "status"] = untidy["status"].str.upper() + " "
    pd.concat([untidy.iloc[::-1], untidy[:3]]).to_csv(
        tmp_path / "clinical.csv", sep=";", decimal=",", encoding="utf-16"
    )
    assert outcomes(data, tmp_path / "clinical.csv") == expected


def test_unknown_outcomes_are_left_out_not_censored(study):
    data, clinical = study
    clinical = clinical.astype(object)
    clinical.loc[0, "status"], clinical.loc[1, "days"], clinical.loc[2, "days"] = (
        "Unknown",
        "[Not Available]",
        -7,
    )
    assert sorted(outcomes(data, clinical)) == [f"{barcode}-01A" for barcode in clinical["barcode"][3:]]


def test_a_separate_accent_makes_no_word_for_censoring(study):
    data, clinical = study
    status = clinical["status"].replace("Alive", "No\N{COMBINING CIRCUMFLEX ACCENT}t")
    dataset = load_dataset(data, DataOptions(target="kind"))
    table = Clinical.read(clinical.assign(status=status), dataset, sheet=None, id_column=None, needed=[])
    with pytest.raises(UserError, match="never guessed"):
        Outcomes.read(table, dataset, time="days", event="status", event_values=[], adjust=[], tumours=[])


def test_rows_of_one_patient_that_disagree_are_refused(study):
    data, clinical = study
    with pytest.raises(UserError, match="'TCGA-AB-0000' more than one 'days'"):
        outcomes(data, pd.concat([clinical, clinical[:1].assign(days=1e5)]))


def test_without_barcodes_the_tumour_classes_must_be_named(study):
    data, clinical = study
    data = data.assign(sample=[f"s{row}" for row in range(120)], person=data["sample"].str[8:12])
    clinical = clinical.assign(barcode=np.arange(90))  # a spreadsheet has dropped the zeros
    with pytest.raises(UserError, match="`tumour`"):
        outcomes(data, clinical, group="person")
    found = outcomes(data, clinical, group="person", tumours=["a", "$B_$"])
    assert {sample: time for sample, (time, _) in found.items()} == {
        f"s{119 - row}": days for row, days in enumerate(clinical["days"])
    }


def test_row_numbers_are_never_taken_for_ids(study):
    data, clinical = study
    with pytest.raises(UserError, match="no sample IDs"):
        outcomes(data.drop(columns="sample"), clinical.assign(barcode=np.arange(1, 91)))


def test_brca_survival_leaves_out_the_normal_tissue(shared):
    book = shared / "data/brca/miRNA-Combine-Dataset.xlsx"
    columns = {"time": "days_to_death_days_to_last_followup", "event": "Status", "value": "0"}
    found = outcomes(book, book, sheet="Clinical-LA-N", target="label", **columns)
    assert len(found) == len({sample[:12] for sample in found}) == 86
    assert {sample[13] for sample in found} == {"0"}


def test_gene_sets_are_read_however_they_are_saved(tmp_path):
    text = '\ufeffβ-oxidation\tna\tTp53\tBRCA1\t\t\r\n\r\n"a, b"\t\tEGFR,1.0\t MYC \r\n'
    (tmp_path / "sets.gmt.gz").write_bytes(gzip.compress(text.encode()))
    assert read_gene_sets(tmp_path / "sets.gmt.gz") == {
        "β-oxidation": {"TP53", "BRCA1"},
        "a, b": {"EGFR", "MYC"},
    }
    (tmp_path / "list.txt").write_text("TP53\nBRCA1\n")
    with pytest.raises(UserError, match="holds no gene set"):
        read_gene_sets(tmp_path / "list.txt")


@pytest.fixture
def gene_sets(tmp_path):
    (tmp_path / "sets.gmt").write_text("set\t\tTP53\tPTEN\tMYC\tHLA-A\tDDR1\tEGFR\n")
    return tmp_path / "sets.gmt"


def test_features_match_genes_in_their_usual_spellings(gene_sets):
    spelt = {
        "TP53|7157": "TP53",
        "Pten": "PTEN",
        "MYC.1": "MYC",
        "HLA.A": "HLA-A",
        "1007_s_at : DDR1": "DDR1",
    }
    assert Pathways.read(gene_sets, None, [*spelt, "age"]).stands_for == spelt
    with pytest.raises(UserError, match="add `targets`"):
        Pathways.read(gene_sets, None, ["hsa-miR-21-5p"])


def test_mirnas_match_their_confirmed_targets_in_any_spelling(gene_sets, tmp_path):
    rows = [
        ("hsa-miR-21-5p", "Homo sapiens", "PTEN", "Homo sapiens", "Functional MTI"),
        ("hsa-miR-21-5p", "Homo sapiens", "MYC", "Homo sapiens", "Non-Functional MTI"),
        ("hsa-miR-21-5p", "Homo sapiens", "Egfr", "Mus musculus", "Functional MTI"),
        ("mmu-miR-21-5p", "Mus musculus", "Ddr1", "Mus musculus", "Functional MTI"),
        ("hsa-miR-9-5p", "Homo sapiens", "TP53", "Homo sapiens", "Functional MTI"),
        ("hsa-miR-9-3p", "Homo sapiens", "MYC", "Homo sapiens", "Functional MTI"),
    ]
    columns = ["miRNA", "Species (miRNA)", "Target Gene", "Species (Target Gene)", "Support Type"]
    pd.DataFrame(rows, columns=columns).to_csv(tmp_path / "targets.csv", index=False)
    expected = {"hsa.miR.21.5p": {"PTEN"}, "4040 : hsa-miR-9-5p": {"TP53"}, "hsa-mir-9-1": {"TP53", "MYC"}}
    found = Pathways.read(gene_sets, tmp_path / "targets.csv", [*expected, "hsa-miR-21-3p"])
    assert {feature: found.targets[key] for feature, key in found.stands_for.items()} == expected

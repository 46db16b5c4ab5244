"""Files of Stata, SPSS, SAS, R, AnnData, Weka, GenePattern and GEO."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyreadstat
import pytest
from scipy import sparse

from raymeta.data import load_new_samples, read_table
from raymeta.errors import UserError


def for_r(frame):
    return frame.astype({"sample_id": "string[python]", "site": "category", "diagnosis": "string[python]"})


def write_rds(frame, path):
    pytest.importorskip("rdata").write_rds(path, for_r(frame))


def write_workspace(frame, path):
    objects = {"key": for_r(frame)[:2], "trial": for_r(frame), "n": np.array([40])}
    pytest.importorskip("rdata").write_rda(path, objects)


WRITERS = {
    "stata 114": lambda frame, path: frame.to_stata(path, write_index=False, version=114),
    "stata 118": lambda frame, path: frame.to_stata(path, write_index=False, version=118),
    "spss": pyreadstat.write_sav,
    "compressed spss": lambda frame, path: pyreadstat.write_sav(frame, path, compress=True),
    "sas transport": pyreadstat.write_xport,
    "rds": write_rds,
    "rdata": write_workspace,
}


@pytest.mark.parametrize("way", WRITERS)
def test_each_format_serves_training_labels_and_new_samples(way, clinic, tmp_path, load):
    clinic.loc[3, "excess"] = np.nan
    WRITERS[way](clinic, path := tmp_path / "saved")
    expected = load(clinic, target="diagnosis")
    dataset = load(path, target="diagnosis")
    assert (dataset.hash, dataset.samples.tolist()) == (expected.hash, clinic.sample_id.tolist())
    labelled = load(clinic.drop(columns="diagnosis")[::-1], labels=path, target="diagnosis")
    assert labelled.labels.tolist() == expected.labels[::-1].tolist()
    np.testing.assert_array_equal(load_new_samples(path, expected.schema).values, expected.values)
    path.write_bytes(path.read_bytes()[:200])
    with pytest.raises(UserError, match=r"saved.* cannot be read"):
        load(path, target="diagnosis")


@pytest.mark.parametrize("kind", ["sav", "dta"])
def test_value_labels_and_declared_missing_values(kind, tmp_path):
    gap = {"sav": 97.0, "dta": "a"}[kind]
    frame = pd.DataFrame({"sick": [0, 1, 1, 9], "pain": [0, 4, 10, 99], "dose": [1.5, gap, 2.5, 3.5]})
    labels = {"sick": {0: "well", 1: "ill", 9: "Missing"}, "pain": {0: "none", 10: "worst", 99: "Unknown"}}
    missing = {"missing_ranges" if kind == "sav" else "missing_user_values": {"dose": [gap]}}
    getattr(pyreadstat, f"write_{kind}")(frame, tmp_path / "f", variable_value_labels=labels, **missing)
    table = read_table(tmp_path / "f")
    assert table.sick.tolist() == ["well", "ill", "ill", None]
    np.testing.assert_array_equal(table[["pain", "dose"]].T, [[0, 4, 10, np.nan], [1.5, np.nan, 2.5, 3.5]])


@pytest.mark.parametrize("store", [np.asarray, sparse.csr_matrix, sparse.csc_matrix])
def test_anndata(store, assay, tmp_path, load):
    anndata = pytest.importorskip("anndata")
    values = assay.iloc[:, 1:-1]
    obs = pd.DataFrame({"label": assay.label.astype(object), "age": np.arange(30.0) + 40})
    data = anndata.AnnData(
        store(values.to_numpy()),
        obs.set_axis(assay["sample"]),
        pd.DataFrame(index=values.columns),
        layers={"doubled": store(2 * values.to_numpy())},
    )
    with anndata.settings.override(allow_write_nullable_strings=True):
        for frame in (data.obs, data.var):
            frame.index = frame.index.astype(object)
        data.obs["label"] = pd.Categorical(obs.label, pd.Index(["normal", "tumour"], dtype=object))
        data.write_h5ad(path := tmp_path / "cells.h5ad")
    dataset = load(path, target="label")
    assert (dataset.hash, dataset.samples[1]) == (load(assay, target="label").hash, "S01")
    doubled = load(path, target="label", sheet="doubled", keep="age", transform="none")
    np.testing.assert_allclose(doubled.values, np.c_[2 * values, obs.age], rtol=1e-6)
    np.testing.assert_array_equal(load_new_samples(path, dataset.schema).values, dataset.values)


@pytest.mark.parametrize(
    ("modules", "start", "extra"),
    [
        (["rdata"], b"X\n\0\0\0\x03", "r"),
        (["h5py", "anndata"], b"\x89HDF\r\n\x1a\n", "anndata"),
        (["h5py", "biom"], b"\x89HDF\r\n\x1a\n observation", "biom"),
        (["biom"], b'{"id": null, "matrix_element_type": "int"}', "biom"),
    ],
)
def test_an_absent_extra_gives_its_install_command(modules, start, extra, write, monkeypatch):
    for module in modules:
        monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(UserError, match=rf"pip install.*\[{extra}\]"):
        read_table(write(start))


@pytest.mark.parametrize("version", ["hdf5", "json", "tsv"])
def test_biom(version, tmp_path, write, load):
    biom = pytest.importorskip("biom")
    counts = np.random.default_rng(0).poisson(2, (5, 12)).astype(float)
    otus, samples = [f"{4100 + row}" for row in range(5)], [f"gut.{row}" for row in range(12)]
    states = ["ill", "well", "well"] * 4
    taxa = [{"taxonomy": ["Bacteria", f"genus {otu}"]} for otu in otus]
    table = biom.Table(counts, otus, samples, taxa, [{"state": state} for state in states])
    path = tmp_path / "table.biom"
    if version == "hdf5":
        with pytest.importorskip("h5py").File(path, "w") as file:
            table.to_hdf5(file, "a test")
    else:
        path.write_text(
            table.to_json("a test") if version == "json" else table.to_tsv("taxonomy", "taxonomy")
        )
    sheet = pd.DataFrame({"#SampleID": samples, "state": states})[::-1]
    datasets = [load(path, labels=write(sheet.to_csv(index=False)), transform="none")]
    if version != "tsv":
        datasets.append(load(path, target="state", transform="none"))
    for dataset in datasets:
        np.testing.assert_array_equal(dataset.values, counts.T)
        assert (dataset.names, dataset.samples.tolist()) == (otus, samples)
        assert dataset.labels.tolist() == [0, 1, 1] * 4


def test_spss_portable_file(tmp_path):
    frame = pd.DataFrame({"DOSE": [1.5, np.nan, 3.25], "STATE": ["ill", "well", "ill"]})
    pyreadstat.write_por(frame, tmp_path / "trial.por")
    pd.testing.assert_frame_equal(read_table(tmp_path / "trial.por"), frame, check_dtype=False)


@pytest.mark.parametrize(("byte", "letter"), [(b"\xfc", "ü"), (b"\x92", "\u2019"), (b"\x81", "\x81")])
def test_a_sas_transport_file_with_bytes_of_windows(byte, letter, tmp_path):
    frame = pd.DataFrame({"DOSE": [1.5, 2.5], "SITE": ["Z~rich", "Oslo"]})
    path = tmp_path / "survey.xpt"
    pyreadstat.write_xport(frame, path, column_labels=["The patient~s dose", "Site"], file_format_version=5)
    path.write_bytes(path.read_bytes().replace(b"~", byte))
    assert read_table(path).to_dict("list") == {"DOSE": [1.5, 2.5], "SITE": [f"Z{letter}rich", "Oslo"]}


def test_arff_is_read_as_weka_reads_it(write, load):
    head = (
        "@relation two words\n"
        "@attribute\t'5\\' end'\tinteger [0,9] % a note\n@attribute seen date 'yyyyMMdd'\n"
        "@attribute class{NA,'Crohn\\'s, 5%'}\n@data\n"
    )
    rows = ["1.5,20190516,NA % checked", "2, 20190126, 'Crohn\\'s, 5%'", "3 20191225 NA", "?,20190102,?,"]
    dataset = load(write(head + "\n".join([*rows, "4,?,'Crohn\\'s, 5%'"])))
    assert (dataset.names, dataset.dropped) == (["5' end"], {"seen": "dates"})
    assert (dataset.classes, dataset.labels.tolist()) == (["Crohn's, 5%", "NA"], [1, 0, 1, 0])
    assert (dataset.values[:, 0].tolist(), dataset.unlabelled) == ([1.5, 2, 3, 4], 1)


def test_sparse_arff(write):
    head = "@relation r\n@attribute a real\n@attribute b real\n@attribute class {no,yes}\n@data\n"
    table = read_table(write(head + "{1 2.5, 2 yes}\n{0 7}\n{}\n"))
    assert table.to_dict("list") == {"a": [0, 7, 0], "b": [2.5, 0, 0], "class": ["yes", "no", "no"]}


def test_arff_weights_quoted_numbers_and_escapes(write):
    head = "@relation r\n@attribute a real\n@attribute note string\n@attribute c {'?',\"x y\"}\n@data\n"
    table = read_table(write(head + "'1.5','a\\tb, {c}','?',{2}\n{0 -2e1, 1 'd, e}', 2 'x y'}, {0.5}\n"))
    assert table.to_dict("list") == {"a": [1.5, -20], "note": ["a\tb, {c}", "d, e}"], "c": ["?", "x y"]}


@pytest.mark.parametrize(
    ("rest", "message"),
    [
        ("@data\n1,2\n3\n", "row 2 of its data: it has 1 values for 2 attributes"),
        ("@data\n1,many\n", "row 1 of its data.*'many'"),
        ("@data\n{2 1}\n", "past the last attribute"),
        ("@attribute bag relational\n@data\n", "declares '@attribute bag relational'"),
        ("1,2\n", "no @data line"),
    ],
)
def test_a_faulty_arff_file_is_refused_with_the_place(rest, message, write):
    with pytest.raises(UserError, match=message):
        read_table(write("@relation r\n@attribute a real\n@attribute b real\n" + rest))


def gct(assay, version="1.2"):
    genes = assay.set_index("sample").iloc[:, :-1].T
    genes.insert(0, "Description", "na")
    header, body = genes.to_csv(sep="\t", index_label="Name", lineterminator="\n").split("\n", 1)
    if version == "1.2":
        return f"#1.2\n80\t30\n{header}\n{body}"
    return f"#1.3\n80\t30\t1\t1\n{header}\n" + "\t".join(["label", "na", *assay.label]) + f"\n{body}"


@pytest.mark.parametrize("third", ["0 1 0 ", "1 2 1\t", "tumour normal tumour ", "T N T\n"])
def test_gct_with_cls(third, assay, write, load):
    labels = write("30 2 1\n# tumour normal\n" + third * 10, "genes.cls")
    assert load(write(gct(assay)), labels=labels).hash == load(assay, target="label").hash


def test_gct_with_its_own_labels_and_files_that_contradict_themselves(assay, write, load):
    assert load(write(gct(assay, "1.3")), target="label").hash == load(assay, target="label").hash
    with pytest.raises(UserError, match="declares 80 rows and 30 samples, but holds 79"):
        load(write(gct(assay).rsplit("\n", 2)[0]))
    for third, message in (("1 0 1 " * 10, "unclear which of the labels"), ("0 1", "has 2 labels")):
        with pytest.raises(UserError, match=message):
            load(write(gct(assay)), labels=write("30 2 1\n# tumour normal\n" + third, "genes.cls"))
    assert read_table(write("#numeric\n#dose\n1.5 2\n3\n")).dose.tolist() == [1.5, 2, 3]


@pytest.mark.parametrize(("ours", "pools"), [("ch1", "AABB"), ("ch2", "AAAA")])
def test_the_reference_channel_of_geo_does_not_overwrite_the_samples(ours, pools, write):
    other = "ch2" if ours == "ch1" else "ch1"
    lines = sorted(
        "\t".join([f"!Sample_characteristics_{channel}", *(f'"state: {each}"' for each in cells)])
        for channel, cells in ((ours, ["relapse", "none"] * 2), (other, pools))
    )
    matrix = "ID_REF\tG1\tG2\tG3\tG4\n" + "".join(f"p{row}\t1\t2\t3\t{row}\n" for row in range(4))
    table = read_table(write("\n".join([*lines, "!series_matrix_table_begin", matrix])))
    assert (table.state.tolist(), table[f"state {other}"].tolist()) == (["relapse", "none"] * 2, list(pools))


def test_a_hidden_sheet_is_read_only_by_name(clinic, tmp_path, load):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx", engine="openpyxl") as writer:
        clinic[:20].to_excel(writer, sheet_name="old", index=False)
        clinic.to_excel(writer, sheet_name="data", index=False)
        writer.book["old"].sheet_state = "hidden"
    assert [len(load(path, target="diagnosis", sheet=sheet).labels) for sheet in (None, "old")] == [40, 20]


def test_a_registry_s_reasons_for_a_gap_are_missing_values(write):
    gaps = ["[Not Available]", "[Not Evaluated]", "[Discrepancy]", "[Unknown]", "not reported", "'--"]
    table = read_table(
        write("er,age\n" + "".join(f"{each},{each}\n" for each in gaps) + "pos,3\nneg,4\n" * 9)
    )
    assert table.isna().sum().tolist() == [6, 6]


@pytest.mark.parametrize("name", ["visits.rds", "visits.sas7bdat.gz"])
def test_files_that_r_and_its_haven_wrote(name):
    if name.endswith("rds"):
        pytest.importorskip("rdata")
    table = read_table(Path(__file__).parent / "saved" / name)
    np.testing.assert_array_equal(table.age, [31, np.nan, 52, 64, 45, 70])
    assert table.site.tolist() == ["Zürich", "Oslo", None, "Oslo", "Oslo", "Zürich"]
    assert (table.seen[1][:10], table.seen[5]) == ("2020-01-02", None)
    if name.endswith("rds"):
        assert table.sick.tolist() == ["well", "ill", "ill", "well", None, "ill"]
        np.testing.assert_array_equal(
            table.pain, [0, 4, 10, np.nan, np.nan, np.nan]
        )  # 99 and 97 are declared
    else:
        np.testing.assert_array_equal(table.dose, [1.5, np.nan, 2.5, 3.5, 4.5, 5.5])  # .A is missing

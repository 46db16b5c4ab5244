"""Long tables, and the output of featureCounts, mothur and MaxQuant."""

import datetime

import numpy as np
import pandas as pd
import pytest

from raymeta.data import DataOptions, load_new_samples
from raymeta.errors import UserError
from raymeta.reading.request import Request
from raymeta.reading.samples import read_samples

SAMPLES = [f"S{row:02d}" for row in range(12)]
COUNTS = np.random.default_rng(0).poisson(90, (12, 8))


def samples_of(source, **options):
    options = DataOptions(**options)
    return read_samples(source, options, Request.of(options))


def cells(column):
    return column.cells.levels[column.cells.codes].tolist()


@pytest.fixture
def labels(write):
    sheet = pd.DataFrame({"sample": SAMPLES, "condition": ["case", "case", "control"] * 4})
    return write(sheet[::-1].to_csv(index=False), "labels.csv")


@pytest.fixture
def wide():
    frame = pd.DataFrame(
        np.random.default_rng(1).normal(5, 1, (12, 6)).round(3), columns=[f"PROT{each}" for each in "ABCDEF"]
    )
    return frame.assign(SampleID=SAMPLES, status=["case", "case", "control"] * 4)


@pytest.fixture
def olink(wide):
    long = wide.melt(["SampleID", "status"], var_name="Assay", value_name="NPX")
    number = pd.factorize(long.Assay)[0]
    return long.assign(OlinkID=[f"OID{each:05d}" for each in number], LOD=number / 7, Panel="Inflammation")


@pytest.mark.parametrize(
    "change",
    [
        lambda long: long,
        lambda long: long.sort_values(["SampleID", "Assay"]),
        lambda long: long.assign(status=long.status.where(long.Assay == "PROTA")),
        lambda long: pd.concat([long[:-1], long[-1:].assign(status="Control.", SampleID="s11")]),
        lambda long: long.assign(ExtNPX=long.NPX - 1.5),
        lambda long: long.iloc[:, :4].set_axis(["SampleID", "status", "what", "level"], axis=1),
        lambda long: long.iloc[:, :4].set_axis(["tube", "status", "gene", "tpm"], axis=1),
    ],
)
def test_a_long_table_is_the_same_as_the_wide_one(change, olink, wide, write, load):
    dataset = load(write(change(olink).to_csv(index=False)), target="status")
    assert dataset.hash == load(wide, target="status").hash
    assert dataset.samples.tolist() == SAMPLES


def test_a_long_table_with_a_labels_file_a_gap_and_one_assay_on_two_panels(olink, labels):
    long = olink.drop(columns="status", index=1).replace("PROTF", "PROTE")
    table = samples_of(long, labels=labels)
    assert table.names[3:] == ["PROTD", "PROTE OID00004", "PROTE OID00005"]
    assert (table.measure, np.isnan(table.numbers).sum()) == ("logged", 1)
    assert np.isnan(table.numbers[cells(table.ids).index("S01"), 0])


def test_new_samples_may_be_long_even_one_alone(olink, wide, load):
    dataset = load(wide, target="status")
    for rows in (slice(None), slice(3, 4)):
        new = load_new_samples(olink[olink.SampleID.isin(SAMPLES[rows])], dataset.schema)
        np.testing.assert_array_equal(new.values, dataset.values[rows])
        assert new.samples.tolist() == SAMPLES[rows]


def test_visits_in_a_long_table_are_samples_of_one_patient(olink, load):
    long = olink.rename(columns={"SampleID": "patient"})
    dataset = load(
        pd.concat([long.assign(week=0), long.assign(week=4, NPX=long.NPX[::-1].to_numpy())]), target="status"
    )
    assert dataset.values.shape == (24, 6)
    assert dataset.groups[:12].tolist() == dataset.groups[12:].tolist()


def test_an_unclear_long_table_is_refused_until_told(olink, wide, load):
    with pytest.raises(UserError, match="more than one 'NPX' of 'PROTA' for 'S00'"):
        load(pd.concat([olink, olink[:1].assign(NPX=0.5)]), target="status")
    with pytest.raises(UserError, match="'status' differs between the rows of a sample"):
        load(olink.assign(status=[*olink.status[:-1], "case"]), target="status")
    two = olink.rename(columns={"NPX": "area"}).assign(height=olink.NPX * 2)
    with pytest.raises(UserError, match="`values`, one of 'area', 'height'"):
        load(two, target="status")
    assert load(two, target="status", values="area").hash == load(wide, target="status").hash
    assert len(samples_of(two, orientation="samples-in-rows")) == 72


def test_repeated_visits_and_tissues_are_not_taken_for_features(olink):
    visits = olink.iloc[:, :4].set_axis(["patient", "status", "visit", "glucose"], axis=1)
    assert len(samples_of(visits.assign(insulin=visits.glucose**2), target="status")) == 72
    assert len(samples_of(visits.drop(columns="status"), target="visit")) == 72
    assert (
        len(samples_of(visits.assign(status=["a", "b", "b", "a", "b"] * 14 + ["a"] * 2), target="status"))
        == 72
    )


def test_columns_that_are_only_named_like_features_make_no_long_table(olink):
    visits = olink[["SampleID", "status", "NPX"]].set_axis(["patient", "status", "glucose"], axis=1)
    protein = ["<0.5", ">90", *map(str, range(70))]
    assert len(samples_of(visits.assign(protein=protein), target="status")) == 72
    assert len(samples_of(visits.assign(assay=["old", "new"] * 36), target="status")) == 72


def test_featurecounts(labels, write):
    about = pd.DataFrame({"Geneid": range(7001, 7009), "Chr": "1;1", "Start": 5, "End": 900, "Strand": "+"})
    counts = pd.DataFrame(COUNTS.T, columns=[f"bam/{name}.sorted.bam" for name in SAMPLES])
    text = about.assign(Length=range(800, 880, 10)).join(counts).to_csv(sep="\t", index=False)
    path = write('# Program:featureCounts v2.0.1; Command:"featureCounts" "-a"\n' + text)
    for table in (samples_of(path), samples_of(path, labels=labels)):
        np.testing.assert_array_equal(table.numbers, COUNTS)
        assert (cells(table.ids), table.names[0], table.measure) == (SAMPLES, "7001", "counts")
    assert cells(table.annotations[0]) == ["case", "case", "control"] * 4


@pytest.mark.parametrize("total", ["numOtus", "numASVs", "numPhylos"])
def test_mothur(total, write, load):
    ids = 2_003_650 + 1013 * np.arange(12)
    shared = pd.DataFrame({"label": 0.03, "Group": ids, total: 8}).join(
        pd.DataFrame(COUNTS).add_prefix("Otu")
    )
    path = write(pd.concat([shared, shared.assign(label=0.05, Otu0=1)]).to_csv(sep="\t", index=False))
    sheet = pd.DataFrame({"sample": ids, "dx": ["cancer", "normal", "normal"] * 4})[::-1]
    dataset = load(path, labels=write(sheet.to_csv(index=False), "labels.csv"), transform="none")
    np.testing.assert_array_equal(dataset.values, COUNTS)
    assert (dataset.labels.tolist(), dataset.samples[0]) == ([0, 1, 1] * 4, "2003650")
    other = samples_of(path, sheet="0.05")
    assert (other.numbers[:, 0].tolist(), other.measure) == ([1] * 12, "counts")


def test_maxquant(labels, write):
    lfq = np.where(COUNTS < 80, 0, COUNTS * 1e5)
    proteins = pd.DataFrame(
        {
            "Protein IDs": ["P1;P2", "CON__P3", "REV__P4", *(f"Q{row}" for row in range(5))],
            "Intensity": 1e9,
            "iBAQ peptides": 9,
            **{f"Peptides {name}": 3 for name in SAMPLES},
            **{f"Intensity {name}": lfq[row] * 2 for row, name in enumerate(SAMPLES)},
            **{f"LFQ intensity {name}": lfq[row] for row, name in enumerate(SAMPLES)},
            "Only identified by site": [""] * 7 + ["+"],
            "Reverse": ["", "", "+"] + [""] * 5,
            "Potential contaminant": ["", "+", "", "+"] + [""] * 4,
            "id": range(8),
        }
    )
    path = write(proteins.to_csv(sep="\t", index=False))
    table = samples_of(path, labels=labels)
    assert (table.names, cells(table.ids)) == (["P1;P2", "Q1", "Q2", "Q3"], SAMPLES)
    np.testing.assert_array_equal(table.numbers, lfq[:, [0, 4, 5, 6]])
    assert table.measure == "intensities"
    np.testing.assert_array_equal(samples_of(path, values="intensity").numbers, 2 * table.numbers)


@pytest.mark.parametrize("space", [" ", "."])
def test_the_totals_of_silac_are_no_samples(space):
    light, heavy = COUNTS[:3] * 1e5, COUNTS[3:6] * 1e5
    columns = {"Protein IDs": [f"Q{row}" for row in range(8)], "Intensity": (light + heavy).sum(axis=0)}
    columns |= {"Intensity L": light.sum(axis=0), "Intensity H": heavy.sum(axis=0)}
    for name, ours, theirs in zip(["day 1", "day 2", "day 3"], light, heavy, strict=True):
        columns |= {
            f"Intensity {name}": ours + theirs,
            f"Intensity L {name}": ours,
            f"Intensity H {name}": theirs,
        }
        columns |= {f"Ratio H/L normalized {name}": theirs / ours, f"Ratio H/L count {name}": 3}
    proteins = pd.DataFrame(columns).rename(columns=lambda name: name.replace(" ", space))
    table = samples_of(proteins)
    assert cells(table.ids) == [space.join([channel, "day", day]) for day in "123" for channel in "LH"]
    np.testing.assert_array_equal(table.numbers[::2], light)
    ratios = samples_of(proteins, values="ratio h/l normalized")
    np.testing.assert_allclose(ratios.numbers, heavy / light, rtol=1e-6)


def test_gene_names_that_excel_turned_into_dates_are_named(tmp_path, write, wide):
    def dated(source):
        decisions = samples_of(source, target="status").decisions
        return [each.details["names"] for each in decisions if each.choice == "names_as_dates"]

    dates = {"PROTA": datetime.date(2020, 3, 1), "PROTB": datetime.date(2020, 9, 2)}
    wide.rename(columns=dates).to_excel(tmp_path / "book.xlsx", index=False)
    assert dated(tmp_path / "book.xlsx") == [["2020-03-01", "2020-09-02"]]
    turned = wide.rename(columns={"PROTA": "1-Mar"}).set_index("SampleID").T.to_csv(index_label="gene")
    assert dated(write(turned)) == [["1-Mar"]]
    assert dated(wide.set_axis([*(f"2020-03-0{day}" for day in range(1, 7)), "id", "status"], axis=1)) == []

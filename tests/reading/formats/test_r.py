"""Files that R wrote. `saved/make.R` says what is in them."""

import gzip
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from raymeta.data import read_table
from raymeta.errors import UserError
from raymeta.reading.files import open_table
from raymeta.reading.formats import limits
from raymeta.reading.request import Request

rdata = pytest.importorskip("rdata")

SAVED = Path(__file__).parent / "saved"
TABLES = SAVED / "tables.RData"
DOSE = [1.5, 2.5, None, 4.5]
GENES = {"a": [0, 1, 0, 2], "b": [3, 0, 0, 4], "c": [0, 0, 5, 0]}
PLAIN = {
    "dose": DOSE,
    "state": ["ill", "well", "ill", "well"],
    "site": ["Zürich", "Oslo", None, "Oslo"],
    "visits": [3, None, 1, 2],
}


def columns(path, sheet=None):
    table = read_table(path, sheet)
    return {name: [None if pd.isna(cell) else cell for cell in table[name]] for name in table}


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("tagged", {"x": ["well", "ill", None, None]}),
        (
            "integer64",
            {"x": [2.1e11, -7, None, 3], "patient_id": ["9007199254740993", "9007199254740992", "5", "5"]},
        ),
        ("add_na", {"x": ["u", None, "v", "u"]}),
        ("logical", {"x": ["True", None, "False", "True"]}),
        ("compact", {"x": [11, 12, 13, 14]}),
        ("deferred", {"x": [7, None, 9, 10]}),
        ("latin1", {"x": ["Zürich", "Oslo", "Oslo", "Oslo"]}),
        ("scaled", {"x": [0, 0.5, 1, 1.5]}),
        ("surv", {"x.time": [5, 8, 13, 21], "x.event": [1, 0, 0, 1]}),
        ("matrix_column", {f"x.{gene}": values for gene, values in GENES.items()}),
        ("frame_column", {"x.u": [1, 2, 3, 4], "x.v": [5, 6, 7, 8]}),
    ],
)
def test_each_kind_of_column(name, expected):
    assert columns(TABLES, name) == {"dose": DOSE, **expected}


def test_a_survival_column_is_an_outcome_and_no_feature():
    table = open_table(TABLES, Request(sheet="surv"))
    assert (table.names, [column.name for column in table.annotations]) == (["dose"], ["x.time", "x.event"])


def test_columns_of_one_name_are_all_kept():
    assert columns(TABLES, "repeated") == {"TP53": DOSE, "TP53.1": [15, 25, None, 45]}


@pytest.mark.parametrize(
    ("name", "reason"), [("list_column", "lists"), ("left_censored", "not right-censored")]
)
def test_a_column_that_cannot_be_used_is_left_out_with_the_reason(name, reason):
    table = open_table(TABLES, Request(sheet=name))
    assert table.names == ["dose"]
    assert reason in table.dropped["x"]


@pytest.mark.parametrize("name", ["by_column", "by_row", "by_cell", "packed"])
def test_matrices_of_the_package_matrix(name):
    assert columns(TABLES, name) == {"column 1": ["s1", "s2", "s3", "s4"], **GENES}


@pytest.mark.parametrize("name", ["by_name$x", "genes_as_rows$x"])
def test_a_matrix_takes_its_outcome_from_a_vector_beside_it(name, load):
    dataset = load(TABLES, sheet=name, transform="none")
    assert (dataset.names, dataset.samples.tolist()) == (["a", "b", "c"], ["s1", "s2", "s3", "s4"])
    assert (dataset.classes, dataset.labels.tolist()) == (["ill", "well"], [0, 1, 0, 1])
    np.testing.assert_array_equal(dataset.values.T, list(GENES.values()))


@pytest.mark.parametrize("name", ["workspace.RData", "ascii.rds", "ascii.RData", "version2.rds"])
def test_the_table_is_found_however_it_was_saved(name):
    assert columns(SAVED / name) == PLAIN


@pytest.mark.parametrize("name", ["ascii.rds", "ascii.RData"])
def test_ascii_with_the_line_ends_of_windows(name, write):
    content = (SAVED / name).read_bytes()
    content = gzip.decompress(content) if content.startswith(b"\x1f") else content
    assert columns(write(content.replace(b"\n", b"\r\n"))) == PLAIN


def test_a_table_in_a_list_is_named_as_in_r_or_by_its_last_name():
    path = SAVED / "workspace.RData"
    assert columns(path, "study$results$data") == columns(path, "data") == PLAIN
    with pytest.raises(UserError, match=r"no table 'results'.*'study\$results\$data', 'model\$qr'"):
        read_table(path, "results")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("raw.RData", "library rdata cannot read.*RAW.*save the table alone"),
        ("s4.rds", "class 'Experiment', which is not read"),
        ("endless.rds", "2,000,000,000 rows"),
    ],
)
def test_what_cannot_be_read_is_refused_with_the_cause(name, cause):
    with pytest.raises(UserError, match=cause):
        read_table(SAVED / name)


def test_too_much_text_is_refused_before_it_is_parsed(tmp_path, monkeypatch):
    rdata.write_rds(tmp_path / "words.rds", np.array(["word", "wört", None] * 40, dtype=object))
    monkeypatch.setattr(limits, "MOST_R_STRINGS", 100)
    with pytest.raises(UserError, match="120 cells of text"):
        read_table(tmp_path / "words.rds")

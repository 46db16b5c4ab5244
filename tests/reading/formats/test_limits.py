"""A small file that declares or expands to a huge table is refused, and is not expanded first."""

import gzip
import io
import sys
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl import Workbook
from scipy import sparse
from scipy.io import savemat

from raymeta.data import read_table
from raymeta.errors import UserError
from raymeta.reading.formats import limits, streams

LONG_TEXT = "words " * 10_000


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def far_cell(path, cell):
    book = Workbook()
    for row in (["a", "y"], [1.5, 0], [2.5, 1]):
        book.active.append(row)
    book.active[cell] = 1
    book.save(path)


def repeated_rows(path, rows):
    spaces = "".join(
        f' xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table")
    )
    content = (
        f"<office:document-content{spaces}><office:body><office:spreadsheet>"
        f'<table:table table:name="data"><table:table-row table:number-rows-repeated="{rows}">'
        '<table:table-cell office:value-type="float" office:value="2" table:number-columns-repeated="1024"/>'
        "</table:table-row></table:table></office:spreadsheet></office:body></office:document-content>"
    )
    kind = "application/vnd.oasis.opendocument.spreadsheet"
    path.write_bytes(zipped({"mimetype": kind, "META-INF/manifest.xml": "<a/>", "content.xml": content}))


def shared_text(path):
    notes = pa.DictionaryArray.from_arrays(np.zeros(100_000, np.int32), [LONG_TEXT])
    pq.write_table(pa.table({"note": notes}), path, store_schema=False)


def shared_category(path):
    pd.DataFrame({"note": pd.Categorical.from_codes(np.zeros(100_000, int), [LONG_TEXT])}).to_parquet(path)


def unwritten_arrays(path, shapes):
    with pytest.importorskip("h5py").File(path, "w") as file:
        for name, shape in shapes.items():
            file.create_dataset(name, shape=shape, dtype="f4", chunks=True)


def empty_matrices(path, count, side):
    matrices = {f"X{number}": sparse.csc_matrix((side, side)) for number in range(count)}
    savemat(path, matrices, appendmat=False, do_compression=True)


def sparse_arff(path):
    attributes = "".join(f"@attribute word{number} real\n" for number in range(5000))
    path.write_text(f"@relation words\n{attributes}@data\n" + "{7 1}\n" * 60_000)


OVERSIZED = {
    "a cell in the last corner": lambda path: far_cell(path, "XFD1048576"),
    "a cell far away": lambda path: far_cell(path, "AMJ95000"),
    "a row that repeats": lambda path: repeated_rows(path, 1_000_000),
    "parquet with one text in every cell": shared_text,
    "parquet with a long category": shared_category,
    "anndata's matrix": lambda path: unwritten_arrays(path, {"X": (10**5, 10**5), "obs/i": 9, "var/i": 9}),
    "anndata's obs": lambda path: unwritten_arrays(path, {"X": (9, 9), "obs/i": 10**9, "var/i": 9}),
    "biom's matrix": lambda path: unwritten_arrays(
        path, {"sample/ids": 10**5, "observation/ids": 10**5, "observation/matrix/data": 9}
    ),
    "one sparse matrix": lambda path: empty_matrices(path, 1, 50_000),
    "many sparse matrices": lambda path: empty_matrices(path, 9, 12_000),
    "sparse arff": sparse_arff,
}


@pytest.mark.parametrize("way", OVERSIZED)
def test_oversized_files_are_refused_without_being_expanded(way, tmp_path):
    if "anndata" in way or "biom" in way:
        pytest.importorskip("anndata.io" if "anndata" in way else "biom")
    OVERSIZED[way](tmp_path / "huge")
    tracemalloc.start()
    try:
        with pytest.raises(UserError, match="limit"):
            read_table(tmp_path / "huge")
        assert tracemalloc.get_traced_memory()[1] < 50e6
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("pack", [bytes, gzip.compress, lambda content: zipped({"a.csv": content})])
@pytest.mark.parametrize(
    "limit", ["MOST_ROWS", "MOST_CELLS", "MOST_BYTES", "MOST_COLUMNS", "MOST_LINE_CHARACTERS"]
)
def test_limits_are_met_before_the_file_is_read_through(pack, limit, write, load, monkeypatch):
    monkeypatch.setattr(streams, "BLOCK", 1000)
    monkeypatch.setattr(limits, limit, 2 if limit in ("MOST_COLUMNS", "MOST_LINE_CHARACTERS") else 5000)
    with pytest.raises(UserError, match="limit"):
        load(write(pack(b"a,b,y\n" + b"1,2,x\n" * 50_000 + b"1,2,3,4,5\n")), target="y")


@pytest.mark.parametrize(
    ("limit", "message"), [("MOST_SHEET_CELLS", "41 rows and 6 columns"), ("MOST_PACKED_BYTES", "unpacked")]
)
def test_a_workbook_past_a_limit(limit, message, clinic, tmp_path, monkeypatch):
    clinic.to_excel(tmp_path / "book.xlsx", index=False)
    monkeypatch.setattr(limits, limit, 100)
    with pytest.raises(UserError, match=message):
        read_table(tmp_path / "book.xlsx")


def test_stata_s_long_texts_are_measured_on_its_first_rows(tmp_path, monkeypatch):
    notes = pd.DataFrame({"note": ["a note " * 100] * 2000})
    notes.to_stata(tmp_path / "notes.dta", version=118, convert_strl=["note"])
    monkeypatch.setattr(limits, "MOST_PACKED_BYTES", 1_000_000)
    monkeypatch.setattr("raymeta.reading.formats.readstat.read_frame", None)  # must not be reached
    with pytest.raises(UserError, match="unpacked"):
        read_table(tmp_path / "notes.dta")


def test_a_sparse_matrix_that_points_outside_itself_is_refused(tmp_path):
    matrix = sparse.csc_matrix(np.eye(3))
    matrix.indices[2] = 10**9
    savemat(tmp_path / "damaged.mat", {"X": matrix})
    with pytest.raises(UserError, match="MATLAB file cannot be read"):
        read_table(tmp_path / "damaged.mat")


def test_a_column_of_lists_in_parquet_is_left_out_with_the_reason(clinic, write, load):
    dataset = load(write(clinic.assign(spectrum=[[1.5, 2.5]] * 40).to_parquet()), target="diagnosis")
    assert dataset.names == ["age", "site", "platelets", "excess"]
    assert "lists" in dataset.dropped["spectrum"]


@pytest.mark.skipif(sys.platform != "linux", reason="counts on Linux's limits")
def test_reading_a_workbook_leaves_this_process_as_it_was(clinic, tmp_path):
    import resource

    import psutil

    def state():
        process = psutil.Process()
        return resource.getrlimit(resource.RLIMIT_AS), process.children(), process.num_fds()

    clinic.to_excel(tmp_path / "book.xlsx", index=False)
    far_cell(tmp_path / "huge.xlsx", "XFD1048576")
    read_table(tmp_path / "book.xlsx")
    before = state()
    assert len(read_table(tmp_path / "book.xlsx")) == 40
    with pytest.raises(UserError, match="limit"):
        read_table(tmp_path / "huge.xlsx")
    assert state() == before

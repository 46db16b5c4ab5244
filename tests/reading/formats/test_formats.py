"""A table reads the same however it was saved."""

import bz2
import csv
import gzip
import io
import lzma
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from scipy.io import savemat
from scipy.sparse import csc_matrix

from raymeta.data import read_table, read_text
from raymeta.errors import UserError
from raymeta.reading.formats import streams


def text(frame, **options):
    return frame.to_csv(index=False, lineterminator="\n", **options)


def below_header(frame, line):
    return text(frame).replace("\n", f"\n{line}\n", 1)


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def workbook(sheets, **options):
    buffer = io.BytesIO()
    with pd.ExcelWriter(buffer) as writer:
        for name, frame in sheets.items():
            frame.to_excel(writer, sheet_name=name, index=False, **options)
    return buffer.getvalue()


def european(frame):
    grouped = [f"{value:,.1f}".translate(str.maketrans(",.", ".,")) for value in frame.platelets]
    return text(frame.assign(platelets=grouped), sep=";", decimal=",")


SAVED = {
    "csv": text,
    "tabs": lambda frame: text(frame, sep="\t"),
    "bars": lambda frame: text(frame, sep="|"),
    "aligned spaces": lambda frame: frame.to_string(index=False),
    "decimal commas": lambda frame: text(frame, sep=";", decimal=","),
    "quoted decimal commas": lambda frame: text(frame, decimal=","),
    "thousands points": european,
    "thousands commas": lambda frame: text(frame.assign(platelets=frame.platelets.map("{:,.1f}".format))),
    "typeset minus": lambda frame: text(frame).replace("-", "\u2212"),
    "units": lambda frame: text(frame.assign(age=frame.age.map("{} years".format))),
    "all quoted": lambda frame: text(frame, quoting=csv.QUOTE_ALL),
    "spaces after commas": lambda frame: text(frame).replace(",", " , "),
    "windows": lambda frame: text(frame).replace("\n", "\r\n").encode("cp1252"),
    "old mac": lambda frame: text(frame).replace("\n", "\r"),
    "byte-order mark": lambda frame: text(frame).encode("utf-8-sig"),
    "utf-16": lambda frame: text(frame, sep="\t").encode("utf-16"),
    "separator line": lambda frame: "sep=;\n" + text(frame, sep=";"),
    "titles": lambda frame: "Study 12,,,,,\n# exported, 2020\nn,40\n,,,,,\n" + text(frame),
    "long preamble": lambda frame: "# setting\n" * 400 + "Note\n" * 50 + text(frame),
    "row names of R": lambda frame: frame.to_csv(index_label=False),
    "row names of R, padded": lambda frame: (
        frame.iloc[:, [1, 0, 2, 3, 4, 5]]
        .set_axis(range(1, 41))
        .to_csv(index_label=False)
        .replace("\n", ",\n", 1)
    ),
    "group names": lambda frame: "Patient,Patient,Patient,Blood,Blood,Outcome\n" + text(frame),
    "units row": lambda frame: below_header(frame, ",years,,per ml,mmol/l,"),
    "empty rows": lambda frame: below_header(frame, "") + ",,,,,\n\n",
    "repeated header": lambda frame: text(frame[:20]) + text(frame[20:]),
    "totals and footnote": lambda frame: text(frame) + "Total,2000,,1e5,3.5,\n* measured twice\n",
    "trailing separators": lambda frame: text(frame).replace("\n", ",\n"),
    "pandas index": lambda frame: frame.to_csv(),
    "gzip": lambda frame: gzip.compress(text(frame).encode()),
    "bzip2": lambda frame: bz2.compress(text(frame).encode(), 5),
    "xz": lambda frame: lzma.compress(text(frame).encode()),
    "zip": lambda frame: zipped({"a/data.csv": text(frame), "a/key.csv": "a,b\n", "__MACOSX/._d": "x" * 999}),
    "excel": lambda frame: workbook({"data": frame}),
    "excel, offset": lambda frame: workbook({"data": frame}, startrow=2, startcol=1),
    "excel, later sheet": lambda frame: workbook(
        {"key": pd.DataFrame({"column": list(frame), "is": "x"}), "data": frame}
    ),
    "excel in zip": lambda frame: zipped({"book.xlsx": workbook({"data": frame})}),
    "parquet": lambda frame: frame.to_parquet(),
    "parquet with index": lambda frame: frame.set_index("sample_id").to_parquet(),
}


@pytest.mark.parametrize("way", SAVED)
def test_every_way_of_saving_gives_the_same_dataset(way, clinic, write, load):
    dataset = load(write(SAVED[way](clinic)), target="diagnosis")
    assert dataset.names == ["age", "site", "platelets", "excess"]
    assert dataset.samples.tolist() == clinic.sample_id.tolist()
    assert dataset.categories == {1: ["Besançon", "None", "Zürich"]}
    np.testing.assert_array_equal(
        dataset.values[:, [0, 2, 3]], clinic[["age", "platelets", "excess"]].astype("f4")
    )
    assert dataset.unlabelled == 0
    assert dataset.hash == load(clinic, target="diagnosis").hash


def test_blocks_may_end_anywhere(clinic, write, load, monkeypatch):
    frame = pd.concat([clinic] * 6).assign(sample_id=[f"{row:05d}" for row in range(0, 720, 3)])
    frame["site"] = ["two\nlines, quoted", 'say "so"', "plain"] * 80
    frame["late"] = ["1.5"] * 200 + ["low", "high"] * 20
    path = write(text(frame))
    whole = load(path, target="diagnosis")
    monkeypatch.setattr(streams, "BLOCK", 700)
    assert load(path, target="diagnosis").hash == whole.hash
    assert whole.categories == {1: ["plain", 'say "so"', "two lines, quoted"], 4: ["1.5", "high", "low"]}


@pytest.mark.parametrize("separator", [",", "\t", " "])
def test_header_of_r_is_one_field_short(separator, assay, write, load):
    saved = assay.set_index("sample").to_csv(sep=separator, index_label=False, quoting=csv.QUOTE_NONNUMERIC)
    assert load(write(saved), target="label").hash == load(assay, target="label").hash


@pytest.mark.parametrize("target", ["6", "last", "-1", "column 6"])
def test_without_a_header_columns_go_by_position(target, clinic, write, load):
    dataset = load(write(text(clinic, header=False)), target=target)
    assert dataset.names == ["column 2", "column 3", "column 4", "column 5"]
    assert dataset.samples.tolist() == clinic.sample_id.tolist()


@pytest.mark.parametrize(
    "names", [range(12), np.linspace(400.5, 900.5, 12), [7157, 1956, 672, 675, 2064, 5290]]
)
def test_numbers_may_be_column_names(names, write, load):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(20, len(names))), columns=list(names))
    dataset = load(write(text(frame)), labels=write("a\nb\n" * 10, "labels.txt"))
    assert dataset.names == [str(name) for name in names]


def test_header_option_overrides(write, load):
    path = write("10,20,1\n" + "1,2,0\n3,4,1\n5,7,0\n" * 3)
    assert len(load(path, target="3").labels) == 10
    assert load(path, target="3", header="yes").names == ["10", "20"]


def test_an_unclear_comma_is_refused_until_told(write, load):
    path = write("x\ty\n" + "".join(f"{row + 1},250\t{'ab'[row % 2]}\n" for row in range(8)))
    with pytest.raises(UserError, match=r"'1,250' could be 1\.250 or 1250.*decimal="):
        load(path, target="y")
    assert load(path, target="y", decimal="comma").values[0, 0] == 1.25
    assert load(path, target="y", decimal="point").values[0, 0] == 1250


def test_sheets_and_archive_members_are_chosen_by_name(clinic, write, load):
    book = write(workbook({"all": clinic, "Half": clinic[:20]}))
    archive = write(zipped({"all.csv": text(clinic), "x/half.csv": text(clinic[:20])}), "two.zip")
    assert len(load(book, target="diagnosis").labels) == 40
    assert [len(load(book, target="diagnosis", sheet=sheet).labels) for sheet in ("half", 2)] == [20, 20]
    assert len(load(archive, target="diagnosis", sheet="half.csv").labels) == 20
    with pytest.raises(UserError, match=r"no sheet 'Halt'\. Did you mean 'Half'"):
        load(book, sheet="Halt")
    with pytest.raises(UserError, match=r"'all\.csv', 'x/half\.csv'.*`sheet`"):
        load(archive, target="diagnosis")


def test_arff(write, load):
    rows = "".join(
        f"{row}.5,{row % 3},'{'a, b' if row < 4 else 'c'}',{'yes' if row % 2 else 'no'}\n" for row in range(9)
    )
    head = "% note\n@RELATION r\n@attribute 'mean size' real\n@attribute code {0,1,2}\n@attribute w string\n"
    dataset = load(write(f"{head}@attribute sick {{no,yes}}\n@DATA\n% note\n{rows}?,0,c,yes\n"))
    assert dataset.names == ["mean size", "code", "w"]
    assert dataset.categories == {1: ["0", "1", "2"], 2: ["a, b", "c"]}
    assert dataset.classes == ["no", "yes"]
    np.testing.assert_array_equal(dataset.values[:, 0], [*np.arange(9) + 0.5, np.nan])


@pytest.mark.parametrize("arrange", [np.asarray, np.transpose, csc_matrix])
def test_matlab(arrange, tmp_path, load):
    values = np.random.default_rng(0).normal(size=(12, 3))
    genes = np.array(["a", "bb", "c"], dtype=object)
    savemat(tmp_path / "d.mat", {"X": arrange(values), "Y": np.array([[-1.0], [1.0]] * 6), "genes": genes})
    dataset = load(tmp_path / "d.mat")
    np.testing.assert_array_equal(dataset.values, values.astype("f4"))
    assert (dataset.names, dataset.classes, dataset.positive) == (["a", "bb", "c"], ["-1", "1"], 1)


def test_geo_characteristics_are_found_by_key_and_pairs_are_grouped(write, load):
    def line(key, cells):
        return "\t".join([key, *(f'"{cell}"' for cell in cells)]) + "\n"

    tissue = ["tissue: tumor", "tissue: normal"] * 10
    person = [f"patient: {row // 2 + 10}{'AB'[row % 2]}" for row in range(20)]
    tissue[3], person[3] = person[3], tissue[3]
    path = write(
        '!Series_title\t"T"\n\n'
        + line("!Sample_characteristics_ch1", tissue)
        + line("!Sample_characteristics_ch1", person)
        + line("!Sample_characteristics_ch1", [f"age: {40 + row // 2}" for row in range(20)])
        + "!series_matrix_table_begin\n"
        + line('"ID_REF"', [f"GSM{row}" for row in range(20)])
        + "".join(
            f"{7000 + probe}\t" + "\t".join(f"{probe}.{row}1" for row in range(20)) + "\n"
            for probe in range(4)
        )
        + "!series_matrix_table_end\n"
    )
    dataset = load(path, target="Tissue", keep="age")
    assert dataset.names == ["7000", "7001", "7002", "7003", "age"]
    assert dataset.values[3].tolist() == pytest.approx([0.31, 1.31, 2.31, 3.31, 41])
    assert dataset.labels.tolist() == [1, 0] * 10
    assert dataset.groups.tolist() == [row // 2 for row in range(20)]
    assert dataset.samples[3] == "GSM3"


def test_dataframe_types(load):
    frame = pd.DataFrame(
        {
            "dose": pd.array([1, 1, 3, 3, None, None, 4, 4, None, 1, 3, 4], dtype="Int64"),
            "flag": [True, False, False] * 4,
            "grade": pd.Categorical([1, 2, 3] * 4),
            "seen": pd.date_range("2020-01-01", periods=12),
            "y": [True, False] * 6,
        },
        index=[f"P{row}" for row in range(12)],
    )
    before = frame.copy()
    dataset = load(frame, target="y")
    assert dataset.categories == {1: ["False", "True"], 2: ["1", "2", "3"]}
    assert (dataset.dropped["seen"], dataset.samples[2], dataset.positive) == ("dates", "P2", 1)
    assert np.isnan(dataset.values[:, 0]).sum() == 3
    pd.testing.assert_frame_equal(frame, before)


def test_read_table_and_read_text(clinic, write):
    table = read_table(write(european(clinic), encoding="cp1252"))
    assert table.to_dict("list") == clinic.to_dict("list")
    assert read_text(write(gzip.compress("Zürich\r\nOslo".encode("utf-16")))) == "Zürich\nOslo"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("a,b,y\n", "no rows of data"),
        ("a,b,y\n1,2,x\n3,4,z\n1,2,3,x\n5,6,z\n7,8,x\n", "Line 4 has 4 cells"),
        ('a,b,y\n1,2,x\n1,3,x\n3,"4,z\n5,6,z\n7,8,x\n', "quotation mark near line 4"),
        (bytes(range(256)) * 9, "not a table"),
        (gzip.compress(b"a,b,y\n1,2,3\n" * 99)[:-9], "cannot be read"),
        (b"PK\x03\x04 cut short", "cannot be read"),
        (zipped({"[Content_Types].xml": "<a/>"}), "workbook cannot be read"),
        (b"ARROW1\0\0", "a Feather file, which is not read"),
        ("%%MatrixMarket matrix coordinate real general\n2 2 1\n1 1 3\n", "Matrix Market"),
        ('{"a": [1, 2], "y": [0, 1]}', "JSON, and no BIOM table"),
        (b"PAR1 cut short", "Parquet file cannot be read"),
        (b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM", "-v7"),
        ("@relation r\n@attribute a {x,y}\n@data\nx\nz\n", "ARFF file cannot be read.*z"),
        (
            '!Series_title\t"T"\n!series_matrix_table_begin\n"ID_REF"\t"GSM1"\n!series_matrix_table_end\n',
            "counts",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_broken_files_are_named_with_the_cause(content, message, write, load):
    with pytest.raises(UserError, match=f"table.csv.*{message}"):
        load(write(content), target="y")


def test_a_missing_file_and_a_folder(tmp_path, load):
    with pytest.raises(UserError, match="does not exist"):
        load(tmp_path / "absent.csv")
    with pytest.raises(UserError, match="is a folder"):
        load(tmp_path)


PIECES = [*'ya1,,,;-#" \t\n\n\n', "2.5", "NA", "id"]


@settings(max_examples=150, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.sampled_from(PIECES), max_size=40))
def test_any_text_is_read_or_refused_clearly(write, load, pieces):
    try:
        dataset = load(write("".join(pieces)), target="last")
    except UserError as error:
        assert str(error).endswith(".")
    else:
        assert dataset.values.shape == (len(dataset.labels), len(dataset.names))


def test_inspect_imports_nothing_heavy(clinic, write):
    script = "import raymeta, sys; raymeta.inspect(sys.argv[1], target='diagnosis'); print(*sys.modules)"
    done = subprocess.run(
        [sys.executable, "-c", script, write(text(clinic))], capture_output=True, check=True
    )
    assert not {b"sklearn", b"torch", b"ray", b"scipy.stats", b"pyreadstat", b"python_calamine"} & set(
        done.stdout.split()
    )


def test_without_a_header_no_row_and_no_digit_is_lost(write, load):
    ids = [8000 + row if row % 4 else 911_296_200 + row for row in range(40)]
    rows = [f"{ids[row]},{',,,' if row < 2 else f'1,2,{row % 9},'}{'ab'[row % 2]}\n" for row in range(40)]
    assert load(write("".join(rows)), target="last").samples.tolist() == list(map(str, ids))


def test_thousands_points_among_whole_numbers_need_the_decimal_mark(load, tmp_path):
    path = tmp_path / "counts.csv"
    path.write_text("dose;level;y\n48;1.250;a\n1.060;2.500;b\n7;3.125;a\n310;4.750;b\n")
    with pytest.raises(UserError, match=r"could be 1\.060 or 1060"):
        load(path, target="y")
    assert load(path, target="y", decimal="comma").values[:, 0].tolist() == [48, 1060, 7, 310]
    path.write_text(path.read_text().replace("1.060", "60"))
    assert load(path, target="y").values[:, 1].tolist() == [1.25, 2.5, 3.125, 4.75]


@pytest.mark.parametrize(
    ("encoding", "word"),
    [
        ("cp1252", "µg/l"),
        ("cp1252", "Größe"),
        ("cp1252", "diagnóstico"),
        ("mac_roman", "décédé"),
        ("cp1250", "złośliwy"),
        ("cp1251", "возраст"),
        ("cp932", "年齢性別"),
        ("gb18030", "年龄性别"),
        ("cp949", "대조군"),
        ("utf-8", "TGF-β"),
        ("utf-8", "TGF-β\x01"),
        ("utf-32", "TGF-β"),
    ],
)
def test_one_word_among_numbers_tells_the_encoding(encoding, word, assay, write, load):
    saved = text(assay.rename(columns={"hsa-miR-40-5p": word}))
    assert word in load(write(saved, encoding=encoding), target="label").names


@pytest.mark.parametrize("name", ["visits.xls", "visits.ods"])
def test_old_excel_and_opendocument(name, load):
    dataset = load(Path(__file__).parent / "saved" / name, target="diagnosis")
    assert dataset.names == ["level", "site"]
    assert dataset.samples.tolist() == [f"{row:03}" for row in range(1, 9)]
    np.testing.assert_array_equal(dataset.values[:, 0], [np.nan, *np.arange(2, 9) + 0.5])
    assert dataset.categories == {1: ["Oslo", "Zürich"]}
    assert dataset.dropped["seen"] == "dates"


def test_the_readers_of_formats_know_nothing_of_the_later_stages():
    for file in Path(streams.__file__).parent.glob("*.py"):
        used = set(re.findall(r"from raymeta\.reading\.(\w+)", file.read_text()))
        assert used <= {"formats", "request", "spelling", "table", "tidy"}, file


@pytest.mark.parametrize("seed", range(8))
def test_a_file_reads_the_same_in_one_block_and_in_many(seed, write, monkeypatch):
    """Later blocks take a faster way, unless they hold a surprise."""
    rng = np.random.default_rng(seed)
    cells = rng.normal(size=(400, 6)).round(3).astype(str).astype(object)
    cells[:, 0] = [f"{row:04d}" for row in range(400)]
    cells[:, 1] = rng.choice(["a", "b", "NA", '"c"'], 400)
    for surprise in ["", "NA", "n/a", "<0.5", " 7 ", "1e3", "+2", "inf", '"1,5 kg"', "high"]:
        cells[rng.integers(100, 400), rng.integers(2, 6)] = surprise
    lines = ["id,kind,w,x,y,z", *map(",".join, cells)]
    for line in ["", ",,,,,", "NA,NA,NA,NA,NA,NA", "0999,a,1.5"]:
        lines.insert(rng.integers(100, 400), line)
    path = write("\n".join(lines))
    whole = read_table(path)
    monkeypatch.setattr(streams, "BLOCK", 500)
    pd.testing.assert_frame_equal(read_table(path), whole)
    assert len(whole) == 402

"""What the benchmarks share, and the tools beside them that yield no rows."""

import re
from importlib import import_module

import pytest

from benchmarks import fit_quality, same_results, tables, timeline
from benchmarks.harness import DATA, HERE, Row, benchmark_names, run_command
from benchmarks.small_table import SMALL, write_small_table

TOOLS = {"footprint", "same_results", "timeline"}
HELPERS = {
    "evolve_tasks",
    "harness",
    "network_tables",
    "null_studies",
    "panel_tables",
    "small_table",
    "tables",
}
MODULES = {file.stem for file in HERE.glob("[a-z]*.py")}


def test_every_other_module_is_a_benchmark():
    assert set(benchmark_names()) == MODULES - TOOLS - HELPERS


def test_the_docs_name_only_modules_that_exist():
    pages = [HERE.parent / "README.md", *(HERE.parent / "docs").glob("*.md")]
    mention = re.compile(r"(?:-m benchmarks[. ]|scripts/benchmark |benchmarks/(?=\w+\.py))(\w+)")
    named = {name for page in pages for name in mention.findall(page.read_text()) if name.islower()}
    assert named
    assert named <= MODULES


@pytest.mark.usefixtures("shared")
def test_the_tables_of_the_full_forms_exist():
    assert [file for file, _ in tables.FILES.values() if not (DATA / file).exists()] == []


@pytest.mark.parametrize(
    ("row", "compared"),
    [
        (Row("work", 2, "s", "peer", 5), ["peer: 5 s", "2.5"]),
        (Row("work", 0, "s", "peer", 5), ["peer: 5 s", "inf"]),
        (Row("work", 2, "s", "peer"), ["", ""]),
    ],
)
def test_a_row_has_a_ratio_only_beside_a_peer(row, compared):
    assert row.cells()[2:4] == compared


@pytest.mark.parametrize("memory", [True, False])
def test_a_command_that_fails_is_not_timed(memory):
    with pytest.raises(RuntimeError, match="No such command"):
        run_command(["mistyped"], memory=memory)


@pytest.mark.parametrize("rival", ["forest", "boosting"])
def test_the_rivals_of_fit_take_a_prepared_fold(rival):
    record = fit_quality.run(fit_quality.Job(SMALL, 0, 0, rival))
    assert {len(row) for row in record["predictions"][rival]} == {3}  # two probabilities and a class


def test_same_results_sees_a_changed_cell(tmp_path, capsys):
    before, after = tmp_path / "before", tmp_path / "after"
    for folder in (before, after):
        same_results.record(folder, ["minimize-de"])
    assert same_results.compare_records(before, after)

    trials = after / "minimize-de" / "trials.csv"
    trials.write_text(trials.read_text().replace(",a\n", ",b\n", 1))
    assert not same_results.compare_records(before, after)
    assert "kind differ" in capsys.readouterr().out


def test_a_footprint_counts_only_raymeta(monkeypatch):
    monkeypatch.syspath_prepend(HERE)  # it runs as a file
    footprint = import_module("footprint").footprint
    assert footprint(lambda: same_results.patients("two")).startswith("0 files, 0 functions")
    assert re.match(r"[1-9]\d* files", footprint(lambda: same_results.minimize_settings("de")))


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn", "small_forests")
def test_a_fit_is_replayed_on_simulated_workers(tmp_path):
    arguments = ["fit", str(write_small_table(tmp_path)), "--target", "label", "--folds", "2"]
    seconds = timeline.record_and_replay(tmp_path, arguments, timeline.Overheads())
    assert tuple(seconds) == timeline.SIMULATED
    assert len({file.read_bytes() for file in tmp_path.glob("simulated-*/predictions.csv")}) == 1
    assert (tmp_path / "timeline.svg").exists()

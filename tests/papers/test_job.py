"""A job made of several studies."""

import pytest
from sklearn.datasets import load_diabetes

import raymeta

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("undrawn")]

PARTS = {"first": "One <b>part</b>", "second": "Another"}


def run(data, out, *, stop=False, **options):
    options = {"target": "status", "workers": 1} | options
    with raymeta.Paper.open("A paper", data, parts=PARTS, out=out, **options) as paper:
        for name in PARTS:
            paper.benchmark(name, ["de"], "sphere", dim=2, runs=2, evaluations=60, diagnostics=False)
            if stop:
                raise KeyboardInterrupt
    return paper.folder


def test_an_interrupted_job_resumes(planted, tmp_path):
    data = planted()
    with pytest.raises(KeyboardInterrupt):
        run(data, tmp_path, stop=True)
    assert raymeta.status(tmp_path).state == "stopped"
    before = (tmp_path / "first" / "runs.csv").read_bytes()
    assert list(run(data, tmp_path).read_json("summary.json")["parts"]) == ["first", "second"]
    assert (tmp_path / "first" / "runs.csv").read_bytes() == before  # with its times


def test_parts_that_ran_apart_share_one_page(planted, tmp_path):
    data = planted()
    run(data, tmp_path, only=["second"])
    assert not (tmp_path / "first").exists()
    run(data, tmp_path, only=["first"])
    page = raymeta.write_report(tmp_path).read_text(encoding="utf-8")
    assert page.index("<h2>One &lt;b&gt;part") < page.index("<h2>Another")


def test_a_trial_takes_part_of_a_long_table(planted, tmp_path):
    with raymeta.Paper.open(
        "A paper", planted(), target="status", parts=PARTS, most_rows=30, workers=1, out=tmp_path
    ) as paper:
        reading = paper.dataset.describe()
    assert reading["classes"] == {"normal": 20, "tumour": 10} and reading["patients"] == 30
    assert "Only 30 of the 90 rows" in reading["notes"][-1]
    assert paper.dataset.values[paper.dataset.labels == 1, :4].mean() > 2  # rows kept their labels


def test_studies_on_a_table_need_classes(tmp_path):
    options = {"target": "target", "task": "regression", "parts": PARTS, "workers": 1, "out": tmp_path}
    table = load_diabetes(as_frame=True).frame
    with (
        pytest.raises(raymeta.UserError, match="for regression"),
        raymeta.Paper.open("A", table, **options) as p,
    ):
        p.fit("first", {"ours": raymeta.Method()})


@pytest.mark.ray
def test_ray_gives_the_same_results(planted, tmp_path):
    data = planted()
    for workers in (1, 2):
        run(data, tmp_path / str(workers), workers=workers)
    here, there = (raymeta.open_results(tmp_path / each / "second").read_table("runs.csv") for each in "12")
    assert list(here["best"]) == list(there["best"])

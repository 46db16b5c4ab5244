import shutil

import numpy as np
import pandas as pd
import pytest

from raymeta import Problem, UserError
from raymeta.studies.compare import outputs
from tests.results.test_released_folders import RELEASED
from tests.studies.compare.test_data_tasks import READING, table

PROBLEMS = "cec2022-f1,cec2022-f2"  # with the optima 300 and 400
ERRORS = [0, 0.5, 2, 8, 4, 6]  # three runs on each


@pytest.fixture
def include(compare, tmp_path):
    def run(text, statements="", problems=PROBLEMS, **options):
        (tmp_path / "jSO.csv").write_text(text.replace(" | ", "\n"), encoding="utf-8")
        return compare("de", problems, include=f"{tmp_path / 'jSO.csv'}{statements}", **options)

    return run


@pytest.fixture
def included(include, monkeypatch):
    """What a table is taken for, without the study's statistics."""

    def run(*args, **options):
        found = []
        monkeypatch.setattr(outputs, "write_results", lambda *given: found.append(given[3]))
        include(*args, runs=1, **options)
        return found[0]

    return run


@pytest.mark.parametrize(
    "text",
    [
        "optimizer,problem,dim,evaluations,run,error,seconds | jSO,cec2022-f1,10,200,1,0,9 | "
        "jSO,cec2022-f1,10,200,2,0.5,9 | jSO,cec2022-f1,10,200,3,2,9 | jSO,cec2022-f2,10,200,1,8,9 | "
        "jSO,cec2022-f2,10,200,2,4,9 | jSO,cec2022-f2,10,200,3,6,9 | jSO,cec2022-f2,20,900,1,77,9",
        "Func;BestFitness | 1;300 | 1;300,5 | 1;302 | 2;408 | 2;404 | 2;406 | 3;600",
        "Algorithm,Function,Run,Best | jSO,F1,1,0 | ,,2,0.5 | ,,3,2 | ,F2,1,8 | ,,2,4 | ,,3,6",
        "Function,Run 1,Run 2,Run 3 | F01,3.0000E+02,3.0050E+02,3.0200E+02 | F02,408,404,406",
        "Function,Run1,Run2,Run3,Mean,Std | F1,0,0.5,2,0.83,1.04 | F2,8,4,6,6,2",
        "Row,results1,results2,results3 | CEC2022_F1,0,0.5,2 | CEC2022_F2,8,4,6",
        "F1,0,0.5,2 | F2,8,4,6",
        "run,F1,F2 | 1,0,8 | 2,0.5,4 | 3,2,6 | mean,0.83,6",
        "F1,F2 | 300,408 | 300.5,404 | 302,406",
        "problem,run,jSO | F1,1,0 | F1,2,0.5 | F1,3,2 | F2,1,8 | F2,2,4 | F2,3,6",
    ],
)
def test_runs_are_read_from_any_layout_as_raw_values_or_errors(included, text):
    runs = included(text).runs
    assert {run.optimizer for run in runs} == {"jSO"}
    assert [run.record.error for run in runs] == pytest.approx(ERRORS)
    assert [run.record.best for run in runs] == pytest.approx(np.repeat([300, 400], 3) + ERRORS)


@pytest.mark.parametrize(
    "text",
    [
        "algorithm,function,mean,std,runs | jSO,F1,1.5,0.25,30 | jSO,F2,6,2,30",
        "No.,Mean error,Std. dev. | 1,1.5,0.25 | 2,6,2",
        "Function,Metric,jSO | F1,Ave,301.5 | ,SD,0.25 | ,Rank,1 | F2,Ave,406 | ,SD,2 | ,Rank,1",
        ",,jSO | F1,Mean,301.5 | ,Std,0.25 | F2,Mean,406 | ,Std,2",
        "Function,Optimum,jSO,Rank,Remarks | F1,300,301.5 (0.25),1,checked | F2,400,406 (2),1,",
        "Function,jSO_mean,jSO_std | F1,1.5,0.25 | F2,6,2",
        "Function,jSO | F1,1.50E+00 ± 2.50E\N{MINUS SIGN}01 + | F2,6.00E+00 (2.00E+00) ≈ | +/=/-,1/1/0",
    ],
)
def test_means_are_read_from_any_layout(included, text):
    found = included(text)
    assert not found.runs
    assert [(each.optimizer, each.mean, each.std) for each in found.reported] == [
        ("jSO", 1.5, 0.25),
        ("jSO", 6, 2),
    ]


def test_means_are_ranked_and_get_no_mark(include):
    folder = include("Function,DE/best/1,Weak | F1,0,1e15 | F2,0,1e15")
    assert list(folder.read_table("tables/ranks.csv")["optimizer"][[0, 3]]) == ["DE/best/1", "Weak"]
    assert list(folder.read_table("tables/tests.csv")["optimizer"].unique()) == ["random"]
    assert "The budget is not given" in folder.read_json("summary.json")["notes"][0]


def test_rounding_in_a_table_decides_no_rank_and_no_test(include):
    floor = Problem(lambda x: np.full(len(x), 2529.284), [(0, 1)], name="floor", optimum=2300)
    folder = include(
        "run,A,B | " + " | ".join(f"{n},2530,2540" for n in range(9)), ":values=raw", floor, runs=9
    )
    assert list(folder.read_table("tables/summary.csv")["rank"]) == [2, 2, 2, 4]
    assert list(folder.read_table("tables/tests.csv")["outcome"]) == ["tie", "tie", "win"]


def test_numbers_that_could_be_raw_values_or_errors_need_a_word(included):
    text = "problem,mean | F1,5000 | F2,900"
    with pytest.raises(UserError, match=r"could be raw values, or errors.*jSO.csv:values=raw"):
        included(text)
    assert [each.mean for each in included(text, ":values=raw").reported] == [4700, 500]
    assert [each.mean for each in included(text.replace("mean", "raw mean")).reported] == [4700, 500]
    assert [each.mean for each in included(text, ":values=errors").reported] == [5000, 900]


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("problem,mean | F1,1", {}, "no result of jSO on cec2022-f2"),
        ("problem,mean | cec2017-f1,1 | cec2017-f2,1", {}, "Its problems are 'cec2017-f1'"),
        ("problem,D,mean | F1,20,1 | F2,20,1", {}, "cec2022-f1 in 20 dimensions, and this study is in 10"),
        ("problem,mean | F1,1 | F2,1", {"statements": ":dim=20"}, "in 20 dimensions"),
        ("problem,mean | F1,1 | F2,1", {"dim": [10, 20]}, "Add a column dim"),
        (
            "problem,MaxFES,mean | F1,1e5,1 | F2,1e5,1",
            {},
            "budget of 100,000 .* on cec2022-f1, and here it is 200",
        ),
        ("problem,mean | F1,1 | F2,1", {"statements": ":evaluations=1e3"}, "budget of 1,000"),
        ("problem,mean | F1,1 | F2,1", {"statements": ":budget=1"}, "Choose from 'evaluations'"),
        ("problem,mean | F1,1 | F2,1", {"problems": "cec2022-f1,cec2021-f2"}, "Write the name in full"),
        ("problem,mean | F1,1 | F2,failed", {}, "jSO on cec2022-f2 is 'failed'"),
        ("problem,run,error | F1,1,1 | F1,2,NaN | F2,1,1 | F1,3,1", {}, "Run 2 of jSO on cec2022-f1"),
        ("problem,run,best | pressure-vessel,1,1", {"problems": "pressure-vessel"}, "below the optimum"),
        ("problem,mean | pressure-vessel,5885.33", {"problems": "pressure-vessel"}, "multiples of 0.0625"),
        ("f,mean | 1,1 | 2,1 | 29,1", {"problems": "cec2017-f1"}, "add 1 to each"),
        ("problem,run,error | F1,1,1 | F2,1,1 | F1,1,2 | F2,1,2", {}, "run 1 twice"),
        ("problem,jSO | F1,1 | F1,0.1 | F2,1 | F2,0.1", {}, "more than once"),
        ("suite,problem,mean | CEC 2017,F1,1 | CEC 2017,F2,1", {}, "Its problems are 'cec2017-f1'"),
        ("problem,run,best,score | F1,1,1,2 | F2,1,1,2", {}, "Keep one of them"),
        ("problem,approach,error | F1,a,1 | F1,a,2 | F1,b,3 | F2,a,1", {}, "its column 'approach'"),
        ("1.5,2.5,3.5 | 4.5,0.5,6.5", {}, "no headings"),
        ("problem,mean | F1,1 | F2,1", {"reference": "jSO"}, "optimizer with runs"),
    ],
)
def test_a_mismatch_is_refused_by_name_before_any_work(include, tmp_path, text, options, message):
    with pytest.raises(UserError, match=message):
        include(text, **options)
    assert not (tmp_path / "study").exists()


def test_a_studys_folder_gives_the_tables_that_running_its_optimizers_would(compare):
    problems = "cec2022-f1,spring"
    other = compare("gwo,de", f"camel,{problems}", out="other")
    joined, whole = compare("de", problems, include=other), compare("de,random,gwo", problems, out="whole")
    for name in ("tests", "means", "designs"):
        pd.testing.assert_frame_equal(*(each.read_table(f"tables/{name}.csv") for each in (joined, whole)))
    np.testing.assert_equal(joined.read_arrays("curves.npz"), whole.read_arrays("curves.npz"))

    runs = compare("de", problems, include={"Wolves": other.path / "runs.csv"}).read_table("runs.csv")
    assert list(runs["optimizer"].unique()) == ["de", "random", "gwo", "de (Wolves)", "random (Wolves)"]
    errors = runs.groupby("optimizer")["error"]
    np.testing.assert_allclose(errors.get_group("de"), errors.get_group("de (Wolves)"))
    for options, message in [({"evaluations": 99}, "budget of 200"), ({"dim": 20}, "in 10 dimensions")]:
        with pytest.raises(UserError, match=message):
            compare("pso", problems, include=other, out="refused", **options)


def test_fronts_come_along(compare):
    other = compare("nsga2", "zdt1", dim=3, out="other")
    fronts = compare("random", "zdt1", dim=3, include=other).read_table("fronts.csv")
    assert len(fronts.merge(other.read_table("fronts.csv"))) == len(fronts)


def test_another_function_under_the_same_name_is_refused(compare):
    other = compare("gwo", Problem(lambda x: x[:, 0], [(0, 1)], name="f"), out="other")
    with pytest.raises(UserError, match="f is defined differently"):
        compare("de", Problem(lambda x: x[:, 0], [(0, 2)], name="f"), include=other)


@pytest.mark.parametrize("released", RELEASED[:2], ids=lambda folder: folder.name)
def test_the_folder_of_an_earlier_release_is_included(compare, released):
    theirs = pd.read_csv(released / "compare/runs.csv").query("optimizer != 'random'")
    first = theirs.iloc[0]
    options = {"dim": int(first["dim"]), "evaluations": int(first["evaluations"])}
    folder = compare("de", first["problem"], include=released / "compare", **options)
    runs = folder.read_table("runs.csv").dropna(subset="source")
    assert list(runs["error"]) == pytest.approx(list(theirs["error"][theirs["problem"] == first["problem"]]))
    assert "de (compare)" in set(runs["optimizer"])


def test_a_competitions_result_files_are_included(compare, tmp_path):
    other = compare("gwo", PROBLEMS, out="other")
    entry = shutil.copytree(
        other.path / "cec2022", tmp_path / "entry", ignore=shutil.ignore_patterns("random*")
    )
    runs = compare("de", PROBLEMS, include=entry).read_table("runs.csv").query("optimizer == 'gwo'")
    assert list(runs["error"]) == list(other.read_table("runs.csv").query("optimizer == 'gwo'")["error"])
    with pytest.raises(UserError, match="budget of 200"):
        compare("de", PROBLEMS, include=entry, evaluations=300, out="refused")


@pytest.mark.slow
def test_runs_on_data_are_included_only_on_the_same_splits(compare):
    options = {"data": table(), "max_features": 3, "evaluations": 20, "runs": 2, **READING}
    other = compare("ga", "select", out="other", **options)
    tests = compare("bpso", "select", include=other, **options).read_table("tables/tests.csv")
    assert list(tests["optimizer"]) == ["random", "ga"] and tests["corrected_t_p"].notna().all()
    with pytest.raises(UserError, match="seed=0"):
        compare("bpso", "select", include=other, seed=1, out="refused", **options)

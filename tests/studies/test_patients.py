from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import r2_score

from raymeta.analysis.intervals import Sampling
from raymeta.studies.patients import patients_table, side_by_side, subgroup_scores
from raymeta.targets.class_scores import ClassScorer
from raymeta.targets.number_scores import NumberScorer

CLASSES = SimpleNamespace(task="classification", classes=["ill", "well"])


def cells(lines):
    return {(line["characteristic"], line["level"]): list(line.values())[2:] for line in lines}


def test_a_patient_with_several_samples_counts_once():
    patients, y = np.array([0, 0, 0, 1, 2, 3, 4, 5, 6]), np.array([0, 0, 0, 0, 0, 1, 1, 1, 1])
    age = np.array([20.0, 30, 40, 50, 60, 70, np.nan])[patients]
    sex = pd.Categorical(np.array(list("fmmffmm"))[patients])
    table = cells(patients_table("All", CLASSES, y, patients, pd.DataFrame({"age": age, "sex": sex})))
    assert table == {
        ("Patients", "n"): ["7", "3", "4"],
        ("Samples", "n"): ["9", "5", "4"],
        ("age", "median (quartiles)"): ["45 (32.5 to 57.5)", "30 (25 to 35)", "60 (55 to 65)"],
        ("age", "(missing)"): ["1 (14%)", "0 (0%)", "1 (25%)"],
        ("sex", "f"): ["3 (43%)", "1 (33%)", "2 (50%)"],
        ("sex", "m"): ["4 (57%)", "2 (67%)", "2 (50%)"],
    }


def test_a_level_of_the_second_cohort_stands_with_its_characteristic():
    def table(cohort, stages):
        columns = pd.DataFrame({"stage": stages, "sex": pd.Categorical(["f", "f"])})
        return patients_table(cohort, CLASSES, np.zeros(2, int), np.arange(2), columns)

    both = cells(side_by_side(table("Development", [1.0, 1.0]), table("Validation", [1.0, 4.0])))
    assert list(both)[2:] == [("stage", "1"), ("stage", "4"), ("sex", "f")]
    assert both["stage", "4"] == [None, None, "1 (50%)", "1 (50%)"]


@given(st.lists(st.one_of(st.just(np.nan), st.floats(-1e9, 1e9)), min_size=12, max_size=12))
def test_subgroups_part_the_samples(values):
    y = np.arange(12.0)
    scorer = NumberScorer(y, Sampling.of(np.arange(12)))
    parts = subgroup_scores(scorer, y[None, :, None] + 1, pd.DataFrame({"x": values}))
    assert sum(part["samples"] for part in parts) == 12


def test_a_model_that_works_in_one_subgroup_only():
    rng = np.random.default_rng(0)
    y, age = rng.normal(size=200), np.arange(200.0)
    predicted = np.where(age < 100, y, 0) + rng.normal(0, 0.3, 200)
    scorer = NumberScorer(y, Sampling.of(np.arange(200), np.arange(200)[None] % 5))
    young, old = subgroup_scores(scorer, predicted[None, :, None], pd.DataFrame({"age": age}))
    assert (young["level"], old["level"]) == ("up to 99", "above 99")
    assert young["r2"]["mean"] == pytest.approx(r2_score(y[:100], predicted[:100]))
    assert young["r2"]["low"] > 0.7 and old["r2"]["high"] < 0.4


def test_a_subgroup_of_one_class_has_no_score():
    y = np.repeat([0, 1], 5)
    scorer = ClassScorer(y, Sampling.of(np.arange(10)), ["a", "b"], positive=1)
    parts = subgroup_scores(scorer, np.column_stack([1 - y, y, y])[None], pd.DataFrame({"stage": y}))
    assert [part["balanced_accuracy"]["mean"] for part in parts] == [None, None]

"""Read counts are brought to one depth by estimates from each fold's training rows alone."""

import gc

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

import raymeta
from raymeta.data import DataOptions, load_dataset, load_new_samples
from raymeta.engine.plan import Shared
from raymeta.procedure import folds, learning
from raymeta.procedure.folds import FoldTables, Split, StudyData
from raymeta.studies.compare.data_benchmarks import TaskSet
from raymeta.studies.explain.models import HeldOut

pytestmark = pytest.mark.usefixtures("undrawn", "small_forests")
ROWS = 60
QUICK = {"model": "logistic", "evaluations": 2, "max_features": 3, "folds": 2, "workers": 1}


def reads(seed=0):
    """Uneven depths, three markers, a clinical column, and samples and genes out of alphabetical order."""
    rng, y = np.random.default_rng(seed), np.arange(ROWS) % 2
    means = np.outer(rng.uniform(1, 3, ROWS), rng.lognormal(3, 1.5, 80))
    means[y == 1, :3] *= 3
    table = pd.DataFrame(rng.negative_binomial(5, 5 / (5 + means)).astype(float)).add_prefix("g")
    table.insert(4, "age", rng.normal(50, 9, ROWS))
    return table.assign(sample_id=[f"S{each:02}x" for each in rng.permutation(ROWS)], y=y)


def resequenced(table, rows):
    """These rows are shallower than any other, with other shares and dispersions."""
    table, genes = table.copy(), table.filter(regex=r"^g\d").columns
    table.loc[rows, genes] = (table.loc[rows, genes] * np.linspace(0.05, 0.6, len(genes))).round()
    return table


@given(st.integers(0, 99), st.sampled_from(["counts", "cpm"]), st.booleans())
@example(50, "counts", False)  # two genes whose ratio cancels the depth are no leak
def test_a_fold_sees_its_held_out_rows_as_predict_would(seed, transform, canonical):
    table, options = reads(seed), DataOptions(target="y", transform=transform)
    table.loc[[1, 58], "g7"] = np.nan
    dataset = load_dataset(table, options, canonical=canonical)
    values = StudyData.of(dataset).for_fold(np.flatnonzero(dataset.file_rows < 40)).values
    values = values[np.ix_(np.argsort(dataset.file_rows), np.argsort(dataset.file_columns))]
    alone = load_dataset(table[:40], options)
    np.testing.assert_allclose(values[:40], alone.values, atol=1e-4)
    new = load_new_samples(table[40:], alone.schema, align="none")
    np.testing.assert_allclose(values[40:], new.values, atol=1e-4)


@pytest.mark.slow
def test_held_out_reads_change_no_model_or_baseline_of_their_fold(tmp_path):
    table = reads()
    before = raymeta.fit(table, "y", out=tmp_path / "before", **QUICK)
    changed, watched = np.array_split(np.flatnonzero(before.predictions["fold"] == 0), 2)
    after = raymeta.fit(resequenced(table, changed), "y", out=tmp_path / "after", **QUICK)
    assert before.summary["reading"]["transform"] == after.summary["reading"]["transform"] == "counts"

    for name in ("predictions.csv", "baselines.csv", "formula_predictions.csv"):
        old, new = (each.read_table(name) for each in (before, after))
        rows = old["sample"].isin(table["sample_id"][watched])
        pd.testing.assert_frame_equal(old[rows], new[rows], atol=1e-6)
        assert not old.equals(new)


@pytest.mark.slow
def test_held_out_reads_reach_no_shuffled_fold(tmp_path, monkeypatch):
    seen, learn = [], learning.learn

    def watching(methods, target, data, fold):
        seen.append((data.value.values, fold.outer.train))
        return learn(methods, target, data, fold)

    monkeypatch.setattr("raymeta.studies.fit.permutations.learn", watching)
    raymeta.fit(reads(), "y", permutations=1, out=tmp_path, **QUICK)
    whole = StudyData.of(load_dataset(reads(), DataOptions(target="y"), canonical=True))
    assert len(seen) == 2
    for values, train in seen:
        np.testing.assert_array_equal(values, whole.for_fold(train).values)


@pytest.mark.slow
def test_explain_gives_each_model_the_values_that_the_fit_gave_it(tmp_path):
    result = raymeta.fit(reads(), "y", out=tmp_path, **QUICK)
    earlier = result.summary["reading"]
    dataset = load_dataset(reads(), DataOptions(target="y"), dtype=np.float64, earlier=earlier)
    for fold in HeldOut.of(result, Shared(dataset), examined=3, seed=0).folds:
        saved = result.predictions["probability_1"][fold.split.valid]
        np.testing.assert_allclose(fold.model.value.predict(fold.held.value)[:, 1], saved, atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize("task", ["select", "weights"])
def test_held_out_reads_steer_no_search_of_a_comparison(task, tmp_path):
    options = {"target": "y", "max_features": 3, "runs": 2, "evaluations": 60, "workers": 1}
    before = raymeta.compare("de", task, data=reads(), out=tmp_path / "before", **options)
    seed = int(before.read_table("runs.csv")["seed"][0])
    held = TaskSet(reads(), {"target": "y"}, 3, before.study["settings"]["test_share"]).fold(seed).outer.valid
    after = raymeta.compare("de", task, data=resequenced(reads(), held), out=tmp_path / "after", **options)
    old, new = (each.read_table("runs.csv")["best"] for each in (before, after))
    assert old[0] == new[0] and old[1] != new[1]


def test_a_fixed_panel_still_has_the_whole_library():
    whole, narrow = (
        TaskSet(reads(), {"target": "y"} | more, 3, 0.3) for more in ({}, {"features": ["g9", "age"]})
    )
    split = whole.fold(0).outer
    expected = whole.tables.of(split).value.values[:, [4, 10]]
    np.testing.assert_array_equal(narrow.tables.of(split).value.values, expected)


def test_a_folds_table_is_made_once_and_not_kept(monkeypatch):
    data = StudyData.of(load_dataset(reads(), DataOptions(target="y")))
    tables, split = FoldTables(data), Split(np.arange(40), np.arange(40, ROWS))
    first = tables.of(split)
    assert tables.of(split) is first is not tables.whole
    del first
    gc.collect()
    assert not tables._in_use
    monkeypatch.setattr(folds, "CELLS_OF_FOLD_TABLES", 2 * data.values.size)
    assert (tables.at_once(100), FoldTables(data.for_fold(split.train)).at_once(100)) == (2, 100)

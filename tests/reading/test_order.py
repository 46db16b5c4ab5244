"""The order of rows and columns in a file changes nothing that a study sees."""

import numpy as np
import pandas as pd
import pytest

from raymeta.data import DataOptions, load_dataset


def table(seed):
    rng = np.random.default_rng(seed)
    patient = np.arange(48) // 2
    values = rng.normal(size=(24, 20))[patient] + rng.normal(0, 0.1, (48, 20))
    values[rng.random(values.shape) < 0.01] = np.nan
    return (
        pd.DataFrame(values)
        .add_prefix("g")
        .assign(site=rng.choice(["a", "b", "c"], 48), plate=rng.choice(3, 48), y=patient % 2)
    )


def seen(dataset):
    arrays = (dataset.values, dataset.y, dataset.groups, dataset.patients)
    return [each.tobytes() for each in arrays], dataset.categories, dataset.keep


@pytest.mark.parametrize("ids", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_shuffled_rows_and_columns_give_the_same_dataset(seed, ids):
    frame = table(seed).assign(**{"sample": [f"S{row // 2}" for row in range(48)]} if ids else {})
    options = DataOptions(target="y", keep="g7", batch="plate")
    shuffled = frame.sample(frac=1, random_state=seed).sample(frac=1, axis=1, random_state=seed)
    first, second = (
        load_dataset(each.reset_index(drop=True), options, canonical=True) for each in (frame, shuffled)
    )
    assert (seen(first), first.names) == (seen(second), second.names)
    assert first.batch.tolist() == second.batch.tolist()
    assert [second.names[each] for each in second.keep] == ["g7"]
    assert second.schema.features == second.names


def test_columns_without_names_are_ordered_by_content(write):
    frame = table(0).drop(columns=["site", "plate"]).round(4)
    paths = [
        write(each.to_csv(header=False, index=False), f"{place}.csv")
        for place, each in enumerate([frame, frame.iloc[::-1, [*range(19, -1, -1), 20]]])
    ]
    first, second = (load_dataset(path, DataOptions(target="last"), canonical=True) for path in paths)
    assert seen(first) == seen(second)


def test_the_file_order_can_be_restored_and_a_given_dataset_is_left_alone():
    plain = load_dataset(table(0), DataOptions(target="y"))
    before = plain.values.copy()
    ordered = load_dataset(plain, canonical=True)
    rows, columns = np.argsort(ordered.file_rows), np.argsort(ordered.file_columns)
    np.testing.assert_array_equal(ordered.values[np.ix_(rows, columns)], before)
    np.testing.assert_array_equal(plain.values, before)
    assert ordered.samples[rows].tolist() == plain.samples.tolist()
    assert ordered.input_hash == plain.input_hash

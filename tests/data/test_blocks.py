import numpy as np
import pandas as pd
import pytest

from raymeta.data import DataOptions, load_dataset


@pytest.fixture(params=[False, True], ids=["as in the file", "canonical"])
def dataset(request):
    """Read counts beside two clinical columns. One of those is kept, and so is a gene."""
    rng = np.random.default_rng(0)
    reads = rng.poisson(np.outer(np.linspace(1, 5, 40), rng.lognormal(2, 2, 100)))
    table = (
        pd.DataFrame(reads).add_prefix("g").assign(age=rng.integers(30, 80, 40), bmi=rng.normal(25, 3, 40))
    )
    options = DataOptions(target="y", keep="g7,age")
    return load_dataset(table.assign(y=np.arange(40) % 2), options, canonical=request.param)


def named(dataset):
    return {
        (block.role, block.transform.kind): sorted(dataset.names[column] for column in block.columns)
        for block in dataset.blocks
    }


def test_each_feature_is_in_the_block_of_its_role_and_transform(dataset):
    assert named(dataset) == {
        ("candidates", "counts"): sorted(f"g{gene}" for gene in range(100) if gene != 7),
        ("candidates", "none"): ["bmi"],
        ("covariates", "counts"): ["g7"],
        ("covariates", "none"): ["age"],
    }
    assert [dataset.names[column] for column in dataset.keep] == ["g7", "age"]


def test_a_selection_keeps_its_features_in_their_blocks(dataset):
    columns = pd.Index(dataset.names).get_indexer(["age", "g3", "g7"])
    part = dataset.select(np.arange(10), columns)
    assert named(part) == {
        ("candidates", "counts"): ["g3"],
        ("covariates", "counts"): ["g7"],
        ("covariates", "none"): ["age"],
    }
    assert part.keep == [2, 0]
    assert [assay.columns.tolist() for assay in part.schema.assays] == [[False, True, True]]
    np.testing.assert_array_equal(part.values, dataset.values[:10, columns])

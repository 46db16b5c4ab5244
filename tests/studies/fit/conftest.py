import numpy as np
import pandas as pd
import pytest

import raymeta

QUICK = {"evaluations": 4, "folds": 3, "workers": 1, "selector": {"evaluations": 200}, "max_features": 5}


@pytest.fixture(scope="session")
def make_table():
    def make(rows=90, features=30, seed=0, effect=1.8):
        """Two visits a patient; g0, g1 and g2 carry the class."""
        rng = np.random.default_rng(seed)
        ill = np.repeat(rng.permutation(rows // 2) % 3 == 0, 2)
        values = rng.normal(size=(rows, features))
        values[:, :3] += effect * ill[:, None]
        table = pd.DataFrame(values, columns=[f"g{column}" for column in range(features)])
        ids = [f"S{number:03}" for number in np.arange(rows) // 2]
        return table.assign(sample_id=ids, status=np.where(ill, "tumour", "normal"))

    return make


@pytest.fixture(scope="session")
def quick_fit(tmp_path_factory):
    def run(table, **options):
        options.setdefault("out", tmp_path_factory.mktemp("fit"))
        return raymeta.fit(table, "status", **QUICK | options)

    return run


@pytest.fixture(scope="session")
def fitted(make_table, quick_fit):
    return quick_fit(make_table())

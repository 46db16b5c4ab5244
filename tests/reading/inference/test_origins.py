"""One table that holds several assays."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.preprocessing import scale

from raymeta.data import load_new_samples

ROWS = 60
Y = np.arange(ROWS) % 2


def reads(rng, genes, depths):
    return rng.poisson(np.outer(depths, rng.lognormal(3, 1.8, genes)) * rng.gamma(8, 1 / 8, (ROWS, genes)))


def symbols(rng, count):
    return ["".join(rng.choice(list("ABCDEFGHKLMNPRSTUZ"), 5)) + "1" for _ in range(count)]


OTHERS = {
    "centred": lambda rng, count: rng.normal(size=(ROWS, count)).round(3),
    "logs": lambda rng, count: rng.normal(rng.uniform(5, 12, count), 1, (ROWS, count)).round(3),
    "intensities": lambda rng, count: rng.lognormal(rng.uniform(6, 10, count), 0.6, (ROWS, count)).round(1),
}


@pytest.mark.parametrize("kind", OTHERS)
@pytest.mark.parametrize(("genes", "others"), [(300, 20), (60, 40), (100, 300)])
def test_counts_keep_their_transform_beside_another_assay(load, kind, genes, others):
    """The classes differ in depth alone, and no name tells the assays apart."""
    rng = np.random.default_rng(0)
    values = np.hstack(
        [reads(rng, genes, rng.lognormal(0, 0.2, ROWS) * (1 + 2 * Y)), OTHERS[kind](rng, others)]
    )
    frame = pd.DataFrame(values, columns=symbols(rng, genes + others))
    dataset = load(frame.assign(y=Y), target="y")
    assert (dataset.schema.transforms == "counts").tolist() == [True] * genes + [False] * others
    assert sorted(map(len, dataset.origins.values())) == sorted([genes, others])
    assert cross_val_score(LogisticRegression(), scale(dataset.values.astype(float)), Y).mean() < 0.7
    np.testing.assert_allclose(load_new_samples(frame, dataset.schema).values, dataset.values, atol=1e-5)


@pytest.mark.parametrize("names", ["hsa-miR-{}", "otu_{}"])
def test_two_libraries_each_have_their_own_depth(load, names):
    rng = np.random.default_rng(1)
    genes = pd.DataFrame(reads(rng, 200, rng.lognormal(0, 0.4, ROWS)), columns=symbols(rng, 200))
    small = pd.DataFrame(reads(rng, 80, 1 + 2 * Y), columns=map(names.format, range(80)))
    dataset = load(pd.concat([genes, small], axis=1).assign(y=Y, age=rng.integers(30, 80, ROWS)), target="y")
    assert [len(columns) for columns in dataset.origins.values()] == [200, 80, 1]
    np.testing.assert_allclose(dataset.values[:, 200:280], load(small.assign(y=Y), target="y").values)


def test_the_order_of_the_columns_has_no_say_and_a_named_transform_keeps_the_table_whole(load):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame(
        np.hstack([OTHERS["logs"](rng, 90), OTHERS["centred"](rng, 60)]), columns=symbols(rng, 150)
    )
    frame = frame.assign(y=Y)

    def blocks(table, **options):
        dataset = load(table, target="y", **options)
        return {name: {dataset.names[each] for each in own} for name, own in dataset.origins.items()}

    expected = {"assay1": set(frame.columns[:90]), "assay2": set(frame.columns[90:150])}
    assert blocks(frame) == blocks(frame.sample(frac=1, axis=1, random_state=0)) == expected
    assert list(blocks(frame, transform="none")) == ["table"]


def estimated(rng, counts):
    """As RSEM writes them: fractions in the genes that share reads."""
    return counts * np.where(rng.random(counts.shape[1]) < 0.4, rng.uniform(0.9, 1.1, counts.shape), 1)


@pytest.mark.parametrize("even", [False, True])
@pytest.mark.parametrize(
    "processed",
    [
        lambda rng, counts: counts,
        estimated,
        lambda rng, counts: np.log2((counts + 0.5) / 20),
        lambda rng, counts: np.log2(counts + 1),
        lambda rng, counts: counts - 20 + rng.integers(-20, 20, counts.shape),
    ],
    ids=["counts", "estimated", "signed logs", "logs", "less a background"],
)
def test_one_assay_stays_whole_though_a_gene_family_stands_out(load, processed, even):
    rng = np.random.default_rng(3)
    counts = reads(rng, 900, np.ones(ROWS) if even else rng.lognormal(0, 0.3, ROWS))
    counts[:, :70] = reads(rng, 70, rng.lognormal(1, 1.5, ROWS))
    frame = pd.DataFrame(
        processed(rng, counts), columns=[f"IGHV{each}" for each in range(70)] + symbols(rng, 830)
    )
    assert len(load(frame.assign(y=Y), target="y").origins) == 1

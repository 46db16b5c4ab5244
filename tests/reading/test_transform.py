"""Logs and library sizes."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy.stats import rankdata
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from raymeta.data import DataOptions, load_dataset, load_new_samples
from raymeta.errors import UserError


def labelled(values):
    return pd.DataFrame(values).add_prefix("g").assign(y=np.arange(len(values)) % 2)


def counts(depths, genes=300):
    rng = np.random.default_rng(0)
    return rng.poisson(np.outer(depths, rng.lognormal(2, 2, genes)))


def intensities(rows=40, columns=200):
    rng = np.random.default_rng(0)
    return 2 ** (rng.uniform(4, 12, columns) + rng.normal(0, 0.7, (rows, columns)))


def test_raw_intensities_are_logged_with_negatives_defined(load):
    raw = intensities() - 60
    dataset = load(labelled(raw).assign(age=np.arange(40) * 2), target="y")
    np.testing.assert_allclose(dataset.values[:, :-1], np.sign(raw) * np.log2(1 + abs(raw)), atol=1e-5)
    assert dataset.values[:, -1].tolist() == list(range(0, 80, 2))
    assert any("--transform" in note for note in dataset.notes)


def assorted_units():
    rng = np.random.default_rng(0)
    return rng.normal(1, 0.1, (100, 120)) * 10.0 ** rng.integers(-2, 5, 120)


def questionnaire():
    rng = np.random.default_rng(0)
    return np.hstack(
        [rng.integers(0, 2, (100, 40)), rng.integers(1, 6, (100, 40)), rng.integers(60, 180, (100, 9))]
    )


def scores(tops):
    """Bounded items, which share a trait."""
    rng = np.random.default_rng(0)
    share = rng.uniform(0.2, 0.7, 60) + rng.normal(0, 0.15, (200, 1)) + rng.normal(0, 0.15, (200, 60))
    return (share.clip(0, 1) * np.resize(tops, 60)).round()


def ratings(trait):
    """Items from 0 to 100 that nobody tops, with a `trait` that adds to them or multiplies them."""
    rng = np.random.default_rng(0)
    if trait == "adds":
        return (
            (rng.uniform(20, 65, 60) + rng.normal(0, 5, (100, 1)) + rng.normal(0, 7, (100, 60)))
            .round()
            .clip(0)
        )
    return (
        100 * rng.beta(1.5, 5, (100, 80)) * rng.uniform(0.3, 1, 80) * rng.uniform(0.4, 1, (100, 1))
    ).round()


def word_counts():
    rng = np.random.default_rng(0)
    return rng.poisson(np.outer(rng.lognormal(3, 0.7, 300), 1 / np.arange(1, 601)))


def laboratory():
    rng = np.random.default_rng(0)
    return (rng.normal(1, 0.2, (100, 70)) * 10.0 ** rng.uniform(1.5, 3.5, 70)).round()


@pytest.mark.parametrize(
    "values",
    [
        np.log2(intensities()),
        intensities(columns=30),
        intensities(3000, 60),
        assorted_units(),
        questionnaire(),
        scores([100]),
        scores([10, 27, 63, 100]),
        laboratory(),
        np.log2(1 + counts(np.linspace(1, 5, 40))).round(),
    ],
    ids=[
        "logged",
        "narrow",
        "tall",
        "assorted units",
        "questionnaire",
        "0 to 100",
        "subscales",
        "labs",
        "rounded logs",
    ],
)
def test_other_tables_are_left_alone(values, load):
    np.testing.assert_array_equal(load(labelled(values), target="y").values, values.astype("f4"))


def named_words():
    names = ["".join(word) for word in product("bdfgklmnpr", repeat=3)]
    return pd.DataFrame(word_counts() * 20, columns=names[:600]).assign(y=np.arange(300) % 2)


@pytest.mark.parametrize(
    "frame",
    [labelled(word_counts()), named_words(), labelled(ratings("adds")), labelled(ratings("multiplies"))],
    ids=["short texts", "long texts", "trait adds", "trait multiplies"],
)
def test_word_counts_and_ratings_lose_nothing(frame, load):
    values = load(frame, target="y").values
    np.testing.assert_array_equal(rankdata(values, axis=0), rankdata(frame.iloc[:, :-1], axis=0))


@pytest.mark.parametrize("prefix", ["w", "word_", "Token", "gene"])
def test_only_their_names_tell_the_word_counts_of_long_texts_from_reads(prefix, load):
    frame = pd.DataFrame(counts(np.linspace(1, 5, 40))).add_prefix(prefix).assign(y=np.arange(40) % 2)
    assert (load(frame, target="y").describe()["transform"] == "counts") == (prefix == "gene")


def taxa(features, evenness, depth, spread, least):
    """Each sample has a community of its own, in which a few taxa take most of the reads."""
    rng = np.random.default_rng(0)
    usual = rng.lognormal(0, 2, features)
    shares = rng.dirichlet(evenness * usual / usual.sum() + 1e-9, 50)
    reads = rng.multinomial((depth * rng.lognormal(0, spread, 50)).astype(int), shares)
    return np.where(reads < least, 0, reads)


@pytest.mark.parametrize(("features", "evenness"), [(80, 2), (80, 400), (600, 2), (600, 10), (600, 60)])
@pytest.mark.parametrize(("depth", "spread", "least"), [(3000, 0.5, 1), (50_000, 0.9, 3), (50_000, 0.15, 10)])
def test_tables_of_taxa_are_counts(features, evenness, depth, spread, least, load):
    table = labelled(taxa(features, evenness, depth, spread, least))
    assert load(table, target="y").describe()["transform"] == "counts"


@pytest.mark.parametrize(("chances", "spread"), [(0.15, 0.5), (0.03, 1.8)], ids=["portions", "costs"])
def test_other_sparse_amounts_keep_their_totals(chances, spread, load):
    rng = np.random.default_rng(0)
    occurs = rng.random((200, 120)) < chances
    amounts = (occurs * rng.lognormal(rng.normal(4, 1, 120), spread, (200, 120))).round()
    assert load(labelled(amounts), target="y").describe()["transform"] != "counts"


def test_reading_a_fits_table_again_repeats_its_transform_whatever_is_inferred_now(load):
    frame = labelled(counts(np.linspace(1, 5, 40))).rename(columns=lambda name: name.replace("g", "w"))
    then = load(frame, target="y", transform="counts")
    earlier = then.describe()
    [decision] = [each for each in earlier["decisions"] if each["topic"] == "transform"]
    decision["details"]["asked"] = "auto"  # as release 0.3.0 judged such a table
    again = load_dataset(frame, DataOptions(target="y"), earlier=earlier)
    np.testing.assert_array_equal(again.values, then.values)


def test_new_samples_say_which_options_the_fit_has_settled(load):
    frame = labelled(intensities(columns=3))
    schema = load(frame, target="y").schema
    assert not load_new_samples(frame, schema).notes
    [note] = load_new_samples(frame, schema, transform="log").notes
    assert "'transform'" in note


def test_the_option_overrides(load):
    assert load(labelled(intensities()), target="y", transform="none").values.max() > 1000
    assert load(labelled(intensities(columns=3)), target="y", transform="log").values.max() < 20
    with pytest.raises(UserError, match="cannot be counts"):
        load(labelled(intensities() - 60), target="y", transform="counts")


def test_counts_become_logs_of_counts_per_million(load):
    raw = counts(np.random.default_rng(1).uniform(50, 200, 40))
    dataset = load(labelled(raw).assign(__no_feature=raw[:, 0] * 99), target="y", transform="cpm")
    np.testing.assert_allclose(
        dataset.values, np.log2(1 + 1e6 * raw / raw.sum(axis=1, keepdims=True)), atol=1e-5
    )


@pytest.mark.parametrize("model", [LogisticRegression(), RandomForestClassifier(30, random_state=0)], ids=str)
def test_classes_that_differ_only_in_depth_score_at_chance(model, load):
    raw = counts(np.tile([1, 5], 80) * np.random.default_rng(1).uniform(0.8, 1.2, 160))
    dataset = load(labelled(raw), target="y")

    def auc(values):
        return cross_val_score(model, values, dataset.labels, scoring="roc_auc", cv=4).mean()

    assert auc(np.log2(1 + 1e6 * raw / raw.sum(axis=1, keepdims=True))) > 0.9
    assert auc(dataset.values) == pytest.approx(0.5, abs=0.13)
    np.testing.assert_array_equal(load_new_samples(labelled(raw), dataset.schema).values, dataset.values)


def overdispersed(seed=0, rows=120, reads=3.0, deeper=3):
    """The second class is sequenced more deeply, and is otherwise the same."""
    rng = np.random.default_rng(seed)
    depths = rng.uniform(1, 1.5, rows) * deeper ** (np.arange(rows) % 2)
    return labelled(rng.negative_binomial(5, 5 / (5 + np.outer(depths, rng.lognormal(reads, 1.5, 300)))))


SPOILERS = {
    "sparse": lambda seed: overdispersed(seed, reads=0.5),
    "signed column": lambda seed: overdispersed(seed).assign(T_score=np.cos(np.arange(120) // 2)),
    "one cell of -1": lambda seed: overdispersed(seed).pipe(lambda t: t.assign(g0=np.r_[-1, t.g0[1:]])),
    "fractional": lambda seed: overdispersed(seed).mul(
        np.c_[np.random.default_rng(seed).uniform(0.9, 1.1, (120, 300)), np.ones(120)]
    ),
}


@pytest.mark.parametrize("make", SPOILERS.values(), ids=SPOILERS)
def test_depth_is_no_marker_in_any_table_of_reads(make, load):
    model = make_pipeline(VarianceThreshold(), SelectKBest(k=20), StandardScaler(), LogisticRegression())
    scores = []
    for dataset in (load(make(seed), target="y") for seed in range(4)):
        assert dataset.describe()["transform"] == "counts"
        views = dataset.values, rankdata(dataset.values, axis=0)
        scores.append(
            [cross_val_score(model, X, dataset.labels, scoring="roc_auc", cv=3).mean() for X in views]
        )
    assert np.mean(scores, axis=0) == pytest.approx([0.5, 0.5], abs=0.1)  # three standard errors


@pytest.mark.parametrize("symbols", [False, True])
@pytest.mark.parametrize("transform", ["auto", "cpm"])
def test_columns_beside_counts_keep_their_values_and_change_no_gene(symbols, transform, load):
    rng, genes = np.random.default_rng(1), overdispersed()
    if symbols:
        names = ["".join(rng.choice(list("BCDFGHKLMN"), 5)) + str(each % 4 or "") for each in range(300)]
        genes.columns = [*names, "y"]
    clinical = pd.DataFrame(
        {
            "ER_status": rng.integers(0, 2, 120),
            "diabetic": np.arange(120) < 5,
            "psa": rng.uniform(0.5, 9, 120).round(1),
            "T_score": rng.normal(size=120).round(1),
            "platelets": rng.integers(150_000, 400_000, 120),
            "Ki67": rng.integers(1, 60, 120),
        }
    ).astype(float)
    dataset = load(pd.concat([clinical, genes], axis=1), target="y", transform=transform)
    np.testing.assert_array_equal(dataset.values[:, :6], clinical.astype("f4"))
    np.testing.assert_array_equal(dataset.values[:, 6:], load(genes, target="y", transform=transform).values)
    [decision] = [each for each in dataset.decisions if each.topic == "transform"]
    assert decision.details["beside"] == list(clinical)


def test_columns_beside_intensities_keep_their_values(load):
    clinical = {f"has_{letter}": np.arange(40) % 3 == 0 for letter in "abcdefghijklmnopqrstuvwxyz"}
    dataset = load(labelled(intensities()).assign(**clinical).astype(float), target="y")
    assert dataset.schema.transforms.tolist() == ["log"] * 200 + ["none"] * 26


def test_whole_peak_areas_are_not_reads(load):
    raw = (intensities() * 1000 * np.linspace(1, 2, 40)[:, None]).round()
    raw[::7, ::5] = 0
    np.testing.assert_allclose(load(labelled(raw), target="y").values, np.log2(1 + raw), atol=1e-5)


def test_fpkm_keeps_its_low_end(load):
    raw = intensities() / 300 * np.linspace(1, 2, 40)[:, None]
    assert load(labelled(raw), target="y").describe()["transform"] != "counts"


def test_maxquant_zeros_are_not_detected(load, write):
    raw = (intensities(12, 20) * 1e4).round()
    raw[::2, 0] = 0
    table = pd.DataFrame(raw.T).add_prefix("LFQ intensity S")
    table.insert(0, "Protein IDs", [f"P{number}" for number in range(20)])
    labels = write("sample,y\n" + "".join(f"S{row},{row % 2}\n" for row in range(12)), "labels.csv")
    path = write(table.assign(Reverse="").to_csv(sep="\t", index=False), "proteinGroups.txt")
    dataset = load(path, labels=labels, target="y")
    np.testing.assert_allclose(dataset.values, np.log2(1 + np.where(raw, raw, np.nan)), atol=1e-5)
    np.testing.assert_array_equal(load_new_samples(path, dataset.schema).values, dataset.values)


def test_missing_codes_are_missing_here_and_in_new_samples(load):
    rng = np.random.default_rng(0)
    clean = pd.DataFrame(
        {
            "age": rng.integers(30, 80, 60),
            "chol": rng.normal(200, 30, 60).round(),
            "excess": rng.normal(0, 3, 60).round(1),
            "pain": rng.integers(0, 6, 60),
            "oldest": np.r_[99, 99, 99, rng.integers(40, 97, 57)],
            "ferritin": np.r_[999, rng.integers(20, 900, 59)],
        }
    ).astype(float)
    coded, expected = clean.assign(y=[0, 1] * 30), clean.copy()
    cells = [("age", [3], 999), ("chol", [1, 5], -999), ("chol", [7, 8, 9], 999), ("excess", [2, 4], -99.9)]
    for name, rows, code in [*cells, ("pain", [0, 1, 2], 99), ("pain", [6], -9)]:
        coded.loc[rows, name], expected.loc[rows, name] = code, np.nan
    dataset = load(coded, target="y")
    np.testing.assert_array_equal(dataset.values, expected.astype("f4"))
    np.testing.assert_array_equal(load_new_samples(coded, dataset.schema).values, dataset.values)


def test_one_count_of_999_is_a_count(load):
    frame = overdispersed().assign(g0=np.r_[999, np.arange(119) % 3])
    assert not np.isnan(load(frame, target="y").values).any()


def test_the_order_of_rows_and_columns_changes_no_count(load):
    frame = overdispersed()
    np.testing.assert_array_equal(
        load(frame.iloc[::-1, ::-1], target="y").values[::-1, ::-1], load(frame, target="y").values
    )


@pytest.mark.parametrize("seed", range(3))
def test_one_read_more_barely_moves_another_gene(seed, load):
    schema = load(overdispersed(seed), target="y").schema.for_features(f"g{gene}" for gene in range(50))
    frame = overdispersed(seed)
    before, after = (
        load_new_samples(each, schema).values for each in (frame, frame.assign(g99=frame.g99 + 1))
    )
    assert np.abs(after - before).max() < 0.01


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda t: t.drop(columns="g299"), r"no count for 'g299', which held \d\d%"),
        (lambda t: t.assign(g299=0), "no count for 'g299'"),
        (lambda t: t.assign(g299=np.r_[t.g299[:-1], np.nan]), "sample '120' has no count for 'g299'"),
        (lambda t: t.mul(np.arange(120) != 4, axis=0), "no reads in '5'"),
        (lambda t: t // 10, "too few reads"),
        (lambda t: t.assign(g1=np.r_[-1, t.g1[1:]]), "sample '1', 'g1' is -1"),
    ],
)
def test_new_libraries_that_would_mislead_are_refused(spoil, message, load):
    frame = overdispersed().pipe(lambda t: t.assign(g299=t.iloc[:, :99].sum(axis=1)))
    schema = load(frame, target="y").schema.for_features(["g1", "g2"])
    with pytest.raises(UserError, match=message):
        load_new_samples(spoil(frame), schema)


def test_a_few_absent_genes_are_made_up_for(load):
    frame = overdispersed()
    dataset = load(frame, target="y", transform="cpm")
    scarce = frame.iloc[:, 2:-1].sum().nsmallest(100).index
    new = load_new_samples(frame.drop(columns=scarce), dataset.schema.for_features(["g0", "g1"]))
    np.testing.assert_allclose(new.values, dataset.values[:, :2], atol=0.02)


def test_no_label_changes_the_counts(load):
    frame = labelled(counts(np.tile([1, 5], 20)))
    shuffled = frame.assign(y=np.arange(40) < 20)
    np.testing.assert_array_equal(load(frame, target="y").values, load(shuffled, target="y").values)


def test_a_marker_outlives_the_levelling_of_depth(load):
    raw = counts(np.tile([1, 5], 40) * np.random.default_rng(1).uniform(0.8, 1.2, 80))
    marker = np.argsort(raw.sum(axis=0))[-60]
    raw[::2, marker] *= 2
    dataset = load(labelled(raw), target="y")
    fold_changes = (dataset.values[::2] - dataset.values[1::2]).mean(axis=0)
    assert fold_changes.argmax() == marker
    assert fold_changes[marker] == pytest.approx(1, abs=0.15)


def test_a_failed_library_does_not_set_the_depth(load):
    raw = counts([0.01, *np.linspace(2, 3, 59)])
    assert load(labelled(raw), target="y").blocks[0].transform.size == np.sort(raw.sum(axis=1))[1]


def test_libraries_of_one_size_keep_every_read(load):
    raw = counts(np.full(40, 3))
    per_million = 1e6 * raw / raw.sum(axis=1, keepdims=True)
    values = load(labelled(per_million), target="y", transform="counts").values
    np.testing.assert_allclose(values, np.log2(1 + per_million), atol=1e-5)


def test_new_counts_need_the_whole_library(load):
    frame = labelled(counts(np.random.default_rng(1).uniform(1, 3, 40)))
    dataset = load(frame, target="y", transform="cpm")
    schema = dataset.schema.for_features(["g7", "g2"])
    deeper = frame.iloc[:, ::-1].assign(extra=10**6) * 4
    np.testing.assert_allclose(load_new_samples(deeper, schema).values, dataset.values[:, [7, 2]], atol=1e-5)
    with pytest.raises(UserError, match="whole table of counts"):
        load_new_samples(frame[["g7", "g2"]], schema)
    with pytest.raises(UserError, match=r"whole table of counts\.$"):
        load_new_samples(frame[["g7", "g2"]], schema, align="none")

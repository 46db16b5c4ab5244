"""Several tables of one study, in training and as new samples."""

import numpy as np
import pandas as pd
import pytest

from raymeta.data import load_new_samples
from raymeta.errors import UserError

IDS = [f"S{row:03d}" for row in range(60)]
GENES = [f"G{gene}" for gene in range(80)]


@pytest.fixture
def study():
    """Read counts, logged proteins of which five share a gene's name, a clinical table and the outcome."""
    rng = np.random.default_rng(0)
    reads = rng.poisson(np.outer(rng.uniform(1, 5, 60), rng.lognormal(3, 1.5, 80)))
    proteins = rng.normal(size=(60, 55)).round(3)
    frames = {
        "rna": pd.DataFrame(reads, columns=GENES),
        "protein": pd.DataFrame(proteins, columns=GENES[:5] + [f"P{each}" for each in range(50)]),
        "clinic": pd.DataFrame({"age": rng.integers(30, 80, 60), "sex": rng.choice(["f", "m"], 60)}),
        "outcome": pd.DataFrame({"state": ["ill", "well"] * 30}),
    }
    return {name: pd.concat([pd.Series(IDS, name="sample"), frame], axis=1) for name, frame in frames.items()}


@pytest.fixture
def save(tmp_path):
    def save(frame, name):
        frame.to_csv(tmp_path / f"{name}.csv", index=False)
        return tmp_path / f"{name}.csv"

    return save


def as_frame(samples, names):
    return pd.DataFrame(samples.values, samples.samples, names).sort_index()


def turned(frame):
    return frame.set_index("sample").T.reset_index(names="gene")


def shuffled(frame, seed=1):
    return frame.sample(frac=1, random_state=seed)


def test_each_table_is_a_block_with_the_values_that_it_has_alone(study, load):
    dataset = load({name: shuffled(frame, len(name)) for name, frame in study.items()}, target="state")
    found = as_frame(dataset, dataset.names)
    assert [(each["name"], each["features"], each["transform"]) for each in dataset.describe()["blocks"]] == [
        ("clinic", 2, "none"),
        ("protein", 55, "none"),
        ("rna", 80, "counts"),
    ]
    alone = load(study["rna"].merge(study["outcome"]), target="state")
    np.testing.assert_allclose(
        found[[f"rna:{gene}" for gene in GENES[:5]] + GENES[5:]], alone.values, rtol=1e-5
    )
    np.testing.assert_allclose(found["protein:G0"], study["protein"]["G0"], rtol=1e-6)
    assert [dataset.classes[label] for label in dataset.y[np.argsort(dataset.samples)]] == [
        "ill",
        "well",
    ] * 30


def test_neither_the_order_nor_the_layout_of_the_files_matters(study, load, save):
    plain = load(study, target="state")
    files = [save(turned(shuffled(study[name])), name) for name in ("protein", "rna")]
    files.append(save(shuffled(study["clinic"]).rename(columns={"sample": "Barcode"}), "clinic"))
    labels = save(study["outcome"], "outcome")
    for dataset in (load(files, labels=labels), load([labels, *files[::-1]], target="state")):
        pd.testing.assert_frame_equal(
            as_frame(dataset, dataset.names), as_frame(plain, plain.names), rtol=1e-5
        )


def test_a_sample_sheet_may_give_each_assay_its_own_ids(study, load, save):
    tubes = [f"tube-{(7 * row) % 60}x" for row in range(60)]
    sheet = study["outcome"].assign(tube_id=tubes, age=study["clinic"]["age"])
    protein = shuffled(study["protein"].assign(sample=tubes).rename(columns={"sample": "tube"}))
    dataset = load(
        {"rna": study["rna"], "protein": protein}, labels=save(sheet, "sheet"), target="state", keep="age"
    )
    np.testing.assert_allclose(as_frame(dataset, dataset.names)["P7"], study["protein"]["P7"], rtol=1e-6)
    assert dataset.origins["sheet"] == dataset.keep


def test_a_patient_who_lacks_a_table_is_kept(study, load):
    study["rna"], study["protein"] = study["rna"][6:], study["protein"][:-10]
    dataset = load(study, target="state")
    empty = as_frame(dataset, dataset.names).isna()
    assert empty[GENES[5:]].all(axis=1).tolist() == empty["G9"].tolist() == [True] * 6 + [False] * 54
    assert [each["samples"] for each in dataset.describe()["blocks"]] == [60, 50, 54]
    assert len(np.unique(dataset.groups)) == 60
    alone = load(study["rna"].merge(study["outcome"]), target="state")
    np.testing.assert_allclose(as_frame(dataset, dataset.names)["G9"][6:], alone.values[:, 9], rtol=1e-5)


@pytest.mark.parametrize(
    "outcome", [{"target": "state"}, {"target": "size"}, {"time": "months", "event": "died"}], ids=str
)
def test_a_lack_that_goes_with_the_outcome_stops_the_study(study, load, outcome):
    ill = np.arange(60) % 2 == 0
    noise = np.random.default_rng(1).uniform(0, 9, 60).round(2)
    known = study["outcome"].assign(
        size=noise + 10 * ill, months=noise + 30 * ~ill, died=np.arange(60) % 3 > 0
    )
    study["outcome"] = known[["sample", *outcome.values()]]
    study["protein"] = study["protein"][ill | (np.arange(60) < 16)]
    with pytest.raises(UserError, match="depends on the outcome"):
        load(study, **outcome)
    assert len(load(study, **outcome, where="has_protein=yes").y) == 38
    allowed = load(study, **outcome, allow="has_protein")
    assert (len(allowed.y), len(allowed.names)) == (60, 137)


def test_a_table_of_patients_is_spread_over_their_samples(study, load, save):
    donors = [f"d{'abcdefghijklmnopqrst'[row // 3]}z" for row in range(60)]
    clinic = study["clinic"][::3].assign(sample=donors[::3], state=["ill", "well"] * 10)
    rna = study["rna"].assign(who=donors)
    dataset = load(
        [rna, shuffled(study["protein"]), clinic.rename(columns={"sample": "who"})], target="state"
    )
    found = as_frame(dataset, dataset.names)
    assert found["age"].tolist() == np.repeat(clinic["age"], 3).tolist()
    np.testing.assert_allclose(found["P7"], study["protein"]["P7"], rtol=1e-6)
    assert len(np.unique(dataset.patients)) == 20


def by_visit(frame):
    visits = {"patient": np.repeat(IDS[:30], 2), "visit": ["before", "after"] * 30}
    return shuffled(frame.drop(columns="sample").assign(**visits), frame.shape[1])


def test_repeated_patients_are_joined_by_their_visit_too(study, load, save):
    labels = save(by_visit(study["outcome"].assign(state=np.tile(["a", "b", "b", "a"], 15))), "labels")
    for data in ([by_visit(study["protein"]), by_visit(study["clinic"])], by_visit(study["protein"])):
        dataset = load(data, labels=labels, target="state", where="visit=after")
        order = np.argsort(dataset.samples)
        np.testing.assert_allclose(
            dataset.values[order, dataset.names.index("P7")], study["protein"]["P7"][1::2]
        )
        assert dataset.y[order].tolist() == [1, 0] * 15


def test_a_column_that_several_tables_repeat_is_one_column(study, load):
    known = study["clinic"].merge(study["outcome"])
    tables = {"rna": study["rna"].merge(known)[:50], "protein": study["protein"].merge(known)[10:]}
    dataset = load(tables, target="state", keep="age")
    assert as_frame(dataset, dataset.names)["age"].tolist() == known["age"].tolist()
    assert len(dataset.names) == 137
    tables["rna"].loc[20, "state"] = "well"
    with pytest.raises(UserError, match="different values of 'state'"):
        load(tables, target="state")


def test_row_numbers_and_leaks_are_found_in_each_table(study, load):
    study["protein"] = shuffled(study["protein"]).reset_index(drop=True).reset_index(names="n")
    assert load(study, target="state").dropped["n"] == "a row number"
    study["clinic"]["marker"] = np.arange(60) % 2
    with pytest.raises(UserError, match="'marker' is the target"):
        load(study, target="state")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            lambda study: {"rna": study["rna"].assign(sample=[f"X-{row}q" for row in range(60)])},
            "do not match",
        ),
        (lambda study: {"rna": study["rna"][:30], "more": study["rna"][30:]}, "below each other"),
        (lambda study: {name: pd.concat([study[name]] * 2) for name in ("rna", "protein")}, "several rows"),
        (lambda study: {"outcome": study["outcome"].rename(columns={"state": "y"})}, "has a column 'state'"),
    ],
)
def test_tables_that_do_not_fit_together_are_refused(study, load, change, message):
    with pytest.raises(UserError, match=message):
        load(study | change(study), target="state")


def test_a_transform_may_be_named_for_each_block(study, load):
    def kinds(transform):
        return [
            each["transform"]
            for each in load(study, target="state", transform=transform).describe()["blocks"]
        ]

    assert kinds({"rna": "log"}) == kinds("rna=log") == ["none", "none", "log"]
    assert kinds("log") == ["none", "log", "log"]
    with pytest.raises(UserError, match="block 'rma'"):
        kinds("rma=log")


@pytest.mark.parametrize(
    ("panel", "needed"),
    [
        (["protein:G1", "P3"], ["protein"]),
        (["rna:G1", "G50"], ["rna"]),
        (["rna:G1", "protein:G1", "age", "sex"], ["protein", "clinic", "rna"]),
    ],
)
def test_new_samples_need_only_the_panels_tables_under_any_name(study, load, save, panel, needed):
    dataset = load(study, target="state")
    frames = [study[name] if name == "clinic" else turned(shuffled(study[name])) for name in needed]
    files = [save(frame, name) for frame, name in zip(frames, ["rna", "b", "protein"], strict=False)]
    new = load_new_samples(files, dataset.schema.for_features(panel))
    pd.testing.assert_frame_equal(as_frame(new, panel), as_frame(dataset, dataset.names)[panel], rtol=1e-5)


def test_one_assay_does_not_pass_for_another_in_new_samples(study, load, save):
    schema = load(study, target="state").schema.for_features(["protein:G1"])
    with pytest.raises(UserError, match=r"lacks.*belong to 'protein'"):
        load_new_samples(save(study["rna"], "protein"), schema)
    only_panel = save(study["protein"][["sample", "G1"]], "new")
    np.testing.assert_allclose(
        load_new_samples(f"protein={only_panel}", schema).values[:, 0], study["protein"]["G1"]
    )


def test_a_new_sample_may_lack_a_table_of_counts(study, load):
    dataset = load(study, target="state")
    panel = ["G50", "P3"]
    new = load_new_samples([study["rna"][5:], study["protein"][:-5]], dataset.schema.for_features(panel))
    expected = as_frame(dataset, dataset.names)[panel]
    expected.iloc[:5, 0] = expected.iloc[-5:, 1] = np.nan
    pd.testing.assert_frame_equal(as_frame(new, panel), expected, rtol=1e-5)


@pytest.mark.parametrize("with_sample_ids", [False, True])
@pytest.mark.parametrize("as_labels", [False, True])
def test_a_sample_that_one_table_lacks_has_its_patients_outcome(
    study, load, save, with_sample_ids, as_labels
):
    def visits(frame):
        return (
            by_visit(frame).drop(columns="visit").join(frame["sample"])
            if with_sample_ids
            else by_visit(frame)
        )

    tables = [visits(study["rna"]).drop([0, 1, 4, 9]), visits(study["protein"]).drop([5, 20])]
    patients = pd.DataFrame({"patient": IDS[:30], "state": ["ill", "well"] * 15})
    if as_labels:
        dataset = load(tables, labels=save(patients, "patients"), target="state")
    else:
        dataset = load([*tables, patients], target="state")
    assert sorted(dataset.patient_names) == np.repeat(IDS[:30], 2).tolist()
    assert dataset.y.tolist() == [int(name[1:]) % 2 for name in dataset.patient_names]
    assert [np.isnan(dataset.values[:, dataset.names.index(name)]).sum() for name in ("G9", "P9")] == [4, 2]


def test_frames_without_ids_are_matched_by_position_only_if_their_indexes_agree(study, load):
    frames = {name: frame.drop(columns="sample") for name, frame in study.items()}
    assert len(load(frames, target="state").y) == 60
    frames["rna"] = shuffled(frames["rna"])
    with pytest.raises(UserError, match="indexes differ"):
        load(frames, target="state")
    named = load({name: frame.rename_axis("id") for name, frame in frames.items()}, target="state")
    np.testing.assert_allclose(named.values, load(study, target="state").values, rtol=1e-5)


def test_one_of_several_tables_may_hold_two_assays(study, load):
    merged = study["rna"].merge(study["protein"].drop(columns=GENES[:5]))
    other = study["protein"][["sample", "G1"]]
    dataset = load({"merged": merged, "other": other, "outcome": study["outcome"]}, target="state")
    assert list(dataset.origins) == ["merged:assay1", "merged:assay2", "other"]
    new = load_new_samples(merged, dataset.schema.for_features(["merged:G1"]))
    np.testing.assert_allclose(new.values[:, 0], as_frame(dataset, dataset.names)["merged:G1"], rtol=1e-5)

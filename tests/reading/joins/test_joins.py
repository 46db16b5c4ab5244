"""Labels from a second file reach the right samples, or the file is refused."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from raymeta.errors import UserError

N = 40
TRUTH = np.random.default_rng(0).integers(2, size=N)
SHUFFLED = np.random.default_rng(1).permutation(N)
NAMES = [f"S{row + 1:02d}" for row in range(N)]


def measurements(**ids):
    """`who` is the sample's number and a half, so every label can be checked."""
    noise = np.random.default_rng(2).normal(size=(N, 3)).round(3)
    return pd.DataFrame({**ids, "who": np.arange(N) + 0.5, "a": noise[:, 0], "b": noise[:, 1]})


def sheet(**ids):
    return pd.DataFrame({**ids, "label": np.array(["no", "yes"])[TRUTH]})


def shuffled(frame):
    return frame.iloc[SHUFFLED].reset_index(drop=True)


@pytest.fixture
def join(write, load):
    def join(data, labels):
        texts = [each if isinstance(each, str) else each.to_csv(index=False) for each in (data, labels)]
        dataset = load(write(texts[0]), labels=write(texts[1], "labels.csv"), target="label")
        who = dataset.values[:, dataset.names.index("who")].astype(int)
        assert dataset.labels.tolist() == TRUTH[who].tolist()
        return dataset

    return join


def how(dataset):
    return next(each.choice for each in dataset.decisions if each.topic == "join")


@pytest.mark.parametrize("counter", ["", "index", "id", "No"])
def test_a_row_counter_never_outranks_an_id(counter, join):
    data, labels = shuffled(measurements(sample_id=NAMES)), sheet(sample_id=NAMES)[:-1]
    dataset = join(data.to_csv(index_label=counter), labels.to_csv(index_label=counter))
    assert (len(dataset.labels), dataset.unlabelled, how(dataset)) == (N - 1, 1, "by_id")


def test_an_index_from_0_is_not_joined_to_an_id_from_1(join):
    assert how(join(measurements(id=range(1, N + 1)), sheet().to_csv())) == "by_position"


@pytest.mark.parametrize("name", ["Group", "tube", "RID"])
@pytest.mark.parametrize("ids", [2_000_003 + 977 * np.arange(N), 900_000_001 + np.arange(N), SHUFFLED + 1])
def test_an_id_under_any_name_joins_and_is_no_feature(name, ids, join):
    data = measurements()
    data.insert(1, name, ids)
    dataset = join(data, shuffled(sheet(sample=ids)))
    assert dataset.names == ["who", "a", "b"]
    assert dataset.samples.tolist() == list(map(str, ids))


def test_an_index_that_survived_a_filter_joins(join):
    assert len(join(measurements().iloc[SHUFFLED[:25]].to_csv(), sheet().to_csv()).labels) == 25


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("bam/{}.sorted.bam", "{}"),
        ("{}", "/data/run/{}.fastq.gz"),
        ("C:\\scans\\{}.CEL", "raw/{}.cel.gz"),
        ("star/{}/Aligned.out.bam", "{}"),
        ("{}_Aligned.sortedByCoord.out.bam", "{}"),
        ("run{lane}/{}_L00{lane}_R1.fastq.gz", "{}"),
        ("X.home.me.{}.bam", "{}"),
        ("Study7_{}", "{}"),
        ("{}", "LFQ intensity {}"),
        ("{}_counts", "{}"),
    ],
)
@pytest.mark.parametrize("turn", [False, True])
def test_ids_match_through_paths_endings_and_a_shared_prefix(ours, theirs, turn, join):
    def spelt(pattern):
        return [pattern.format(name, lane=row % 3) for row, name in enumerate(NAMES)]

    data = measurements(sample=spelt(ours))
    data = data.set_index("sample").T.to_csv(index_label="gene") if turn else data
    assert len(join(data, shuffled(sheet(sample=spelt(theirs)))).labels) == N


def test_group_names_above_a_narrow_header_are_not_the_header_of_r(join):
    labels = shuffled(sheet(sample=NAMES, age=SHUFFLED + 20)).to_csv(index=False)
    assert how(join(measurements(sample=NAMES), "About,Results,\n" + labels)) == "by_id"


def test_padding_inside_an_id_does_not_matter(join):
    labels = shuffled(sheet(sample=[f"s{row + 1}" for row in range(N)]))
    assert len(join(measurements(sample=NAMES), labels).labels) == N


@pytest.mark.parametrize(("kind", "joined"), [("01", N), ("03", N), ("09", N), ("11", N // 2 + 1)])
def test_a_tcga_patient_stands_for_the_primary_sample(kind, joined, join):
    patients = [f"TCGA-AB-{2800 + row}" for row in range(N)]
    samples = [f"{each}-{kind if row > N // 2 else '03'}A-01T" for row, each in enumerate(patients)]
    assert len(join(measurements(sample=samples), shuffled(sheet(patient=patients))).labels) == joined


def prefixed(prefix):
    return [f"{prefix}_{row:02d}" for row in range(N)]


@pytest.mark.parametrize(
    ("data", "labels", "message"),
    [
        (measurements(sample=prefixed("T")), sheet(sample=prefixed("N")), "do not match"),
        (measurements(sample=NAMES).to_csv(), sheet(sample=prefixed("Q")).to_csv(), "do not match"),
        (
            measurements(id=range(N), sample=NAMES),
            sheet(id=range(N), sample=prefixed("Q")),
            "do not match",
        ),
        (measurements(tube=5000 + 7 * SHUFFLED), sheet(sample=8000 + 7 * SHUFFLED), "do not match"),
        (measurements(id=range(1, N + 1)), sheet(id=range(N)), "may only count the rows"),
        (measurements(id=SHUFFLED + 1), sheet().to_csv(), "may only count the rows"),
        (measurements().iloc[SHUFFLED].to_csv(), sheet().to_csv(), "may only count the rows"),
        (shuffled(measurements(sample=NAMES)), sheet(id=range(1, N + 1)), "may only count the rows"),
        (measurements()[:30].to_csv(), sheet().to_csv(), "40 rows in the labels file, but the data has 30"),
        (measurements(sample=NAMES, twin_id=NAMES[::-1]), sheet(id=NAMES), "with different labels"),
    ],
    ids=range(10),
)
def test_a_join_in_doubt_is_refused(data, labels, message, join):
    with pytest.raises(UserError, match=message):
        join(data, labels)


SCHEMES = [NAMES, list(range(1, N + 1)), list(range(N)), list(range(1001, 1001 + 3 * N, 3))]


@settings(
    max_examples=60,
    derandomize=True,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(st.sampled_from(SCHEMES), st.randoms(use_true_random=False), st.tuples(*[st.booleans()] * 2))
def test_files_that_share_an_id_join_by_it_whatever_their_order_and_counters(join, ids, random, counters):
    texts = []
    for frame, counter in zip((measurements(sample=ids), sheet(sample=ids)), counters, strict=True):
        rows = np.random.default_rng(random.randrange(99)).permutation(N)[: random.randint(30, N)]
        part = frame.iloc[rows if random.random() < 0.7 else np.sort(rows)]
        texts.append(part.reset_index(drop=True).to_csv(index=counter))
    assert how(join(*texts)) == "by_id"


def test_labels_that_differ_only_in_spelling_stay_apart(write, load):
    labels = ["1.1", "1.10"] * (N // 2)
    frame = measurements(sample=NAMES).assign(grade=labels)
    apart = write(frame[["sample", "grade"]].to_csv(index=False), "labels.csv")
    assert load(frame.drop(columns="grade"), labels=apart).classes == ["1.1", "1.10"]
    for source in (frame, write(frame.to_csv(index=False))):
        assert load(source, target="last").classes == load(source, target="grade").classes == ["1.1", "1.10"]


def test_an_outcome_of_distinct_whole_numbers_is_no_id(write, load):
    days, data = 1000 + 13 * SHUFFLED, measurements(sample=NAMES)
    with_ids = write(pd.DataFrame({"sample": NAMES, "days": days})[::-1].to_csv(index=False))
    assert load(data, labels=with_ids, task="regression").y.tolist() == days.tolist()
    without = write(pd.DataFrame({"days": days, "dead": TRUTH}).to_csv(index=False))
    assert how(load(data, labels=without, time="days", event="dead")) == "by_position"

"""Numbers that stand for a missing value, in features and in outcomes."""

import numpy as np
import pandas as pd
import pytest

from raymeta.data import load_new_samples
from raymeta.errors import UserError

ROWS = 120
RNG = np.random.default_rng(0)
TIMES = (RNG.exponential(25, ROWS) + 0.1).round(1)
PRESSURE = RNG.normal(120, 12, ROWS).round(1)
EVENTS = RNG.integers(0, 2, ROWS)
SURVIVAL = {"time": "months", "event": "event"}


def table(**columns):
    return pd.DataFrame({"x": np.random.default_rng(1).normal(size=ROWS), **columns})


def coded(values, *codes):
    return [*codes, *values[len(codes) :]]


def answers(low, high, seed=0):
    return np.random.default_rng(seed).integers(low, high + 1, ROWS)


@pytest.mark.parametrize(
    ("scale", "codes"),
    [
        ((0, 3), [7, 7, 9]), ((1, 2), [9]), ((0, 1), [8, 8]), ((1, 4), [7, 9]), ((0, 3), [7, 99]),
        ((0, 10), [77, 99, 99]), ((1, 30), [77, 88, 88, 88]), ((0, 4), [-7, -8, -9]),
    ],
)  # fmt: skip
def test_refusals_among_answers_are_missing_and_named(scale, codes, load):
    frame = table(item=coded(answers(*scale), *codes), y=EVENTS)
    dataset = load(frame, target="y")
    assert np.flatnonzero(np.isnan(dataset.values[:, 1])).tolist() == list(range(len(codes)))
    [decision] = [each for each in dataset.decisions if each.choice == "codes"]
    assert decision.details["codes"] == {"item": sorted(set(codes))}
    assert np.isnan(load_new_samples(frame[:20], dataset.schema).values[0, 1])


@pytest.mark.parametrize("items", [4, 80])
def test_an_item_with_few_top_answers_follows_its_questionnaire(items, load):
    frame = table(**{f"q{item}": coded(answers(0, 3, item), 7, 9) for item in range(items)}, y=EVENTS)
    frame["rare"] = coded(answers(0, 2), 9, 3)
    assert load(frame, target="y").describe()["missing_values"] == 2 * items + 1


@pytest.mark.parametrize(
    "values",
    [
        answers(0, 9),
        answers(1, 7),
        coded(answers(0, 1), 2, 2, 2, 2, 3, 3, 7),  # the tail of a count
        np.resize([0, 6, 7, 8, 9], ROWS),  # Gleason scores
        np.resize([1, 2, 3, 4, 5, 6, 8], ROWS),
        answers(95, 99),  # oxygen saturation
    ],
)
def test_real_sevens_and_nines_stay(values, load):
    assert load(table(item=values, y=EVENTS), target="y").describe()["missing_values"] == 0


def test_sparse_counts_hold_no_codes(load):
    counts = np.random.default_rng(0).negative_binomial(0.15, 0.25, (ROWS, 3000))
    frame = pd.DataFrame(counts).add_prefix("otu").assign(y=EVENTS)
    assert load(frame, target="y", transform="none").describe()["missing_values"] == 0


@pytest.mark.parametrize("codes", [[-999] * 4, [999.9], [9999, 8888, -9]])
def test_codes_in_a_number_to_predict(codes, write, load):
    frame = table(y=coded(PRESSURE, *codes))
    for source in (frame, write(frame.to_csv(index=False))):
        dataset = load(source, target="y")
        assert dataset.y.tolist() == PRESSURE[len(codes) :].tolist()
        assert any("'y'" in note and str(codes[0]) in note for note in dataset.notes)
        assert load_new_samples(source, dataset.schema, target="y").y.tolist() == dataset.y.tolist()


@pytest.mark.parametrize("code", [9, 99, -999])
def test_a_code_is_a_class_only_on_request(code, load):
    frame = table(y=coded(EVENTS, *[code] * 6))
    dataset = load(frame, target="y")
    assert (dataset.classes, dataset.unlabelled) == (["0", "1"], 6)
    assert len(load_new_samples(frame, dataset.schema, target="y").y) == ROWS - 6
    asked = load(frame, target="y", classes=f"0,1,{code}")
    assert len(asked.y) == len(load_new_samples(frame, asked.schema, target="y").y) == ROWS


@pytest.mark.parametrize(
    "columns",
    [
        {"months": coded(TIMES, 9999, 9999)},
        {"months": coded(TIMES, -9, -9)},
        {"event": coded(EVENTS, 9, 9)},
    ],
)
def test_codes_in_a_time_or_an_event(columns, load):
    frame = table(**{"months": TIMES, "event": EVENTS} | columns)
    dataset = load(frame, **SURVIVAL)
    assert dataset.y.tolist() == list(zip(EVENTS[2:] == 1, TIMES[2:], strict=True))
    assert load_new_samples(frame, dataset.schema, **SURVIVAL).y.tolist() == dataset.y.tolist()


@pytest.mark.parametrize("cell", [">60", "> 60", "\u226560", ">60 months"])
def test_a_time_beyond_a_bound_is_censored_there(cell, load):
    late = TIMES > 60
    dataset = load(table(months=np.where(late, cell, TIMES), event=EVENTS), **SURVIVAL)
    np.testing.assert_allclose(dataset.y["time"], np.minimum(TIMES, 60))
    assert dataset.y["event"].tolist() == ((EVENTS == 1) & ~late).tolist()
    assert any(cell in note for note in dataset.notes)


@pytest.mark.parametrize("cells", [["5 years"], ["5 years", "3 months"], ["60+"]])
def test_a_time_in_another_unit_is_refused(cells, load):
    with pytest.raises(UserError, match="in one unit"):
        load(table(months=coded(TIMES, *cells), event=EVENTS), **SURVIVAL)

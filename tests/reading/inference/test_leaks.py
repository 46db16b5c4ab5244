"""The outcome, rebuilt from several columns or from one that is left out; and names inside an assay."""

import numpy as np
import pandas as pd
import pytest

from raymeta.errors import UserError

ROWS = 160
RNG = np.random.default_rng(0)
UNTIL_EVENT, UNTIL_EXIT = RNG.exponential(30, ROWS), RNG.uniform(20, 70, ROWS)
MONTHS = np.minimum(UNTIL_EVENT, UNTIL_EXIT).round(2)
DIED = (UNTIL_EVENT < UNTIL_EXIT).astype(int)
AGE = RNG.normal(60, 10, ROWS)
START = RNG.uniform(0, 3000, ROWS)  # days
BEFORE = RNG.normal(80, 12, ROWS).round(1)
AFTER = (BEFORE + RNG.normal(-3, 4, ROWS)).round(1)
PATTERN = RNG.integers(0, 8, ROWS)
ITEMS = pd.DataFrame(RNG.integers(0, 4, (ROWS, 9))).add_prefix("item")
SURVIVAL = {"time": "months", "event": "event"}


def assay(kind="noise", features=10):
    rng = np.random.default_rng(1)
    noise = rng.normal(size=(ROWS, features))
    if kind == "counts":
        depths = rng.lognormal(0, 0.5, (ROWS, 1))
        values = rng.poisson(rng.lognormal(4, 1.5, features) * depths * np.exp(0.3 * noise))
    elif kind == "radiomics":
        values = (noise + rng.uniform(0, 8, features)) * 10.0 ** rng.uniform(-3, 4, features)
    else:
        values = noise.round(3) + 8 * (kind == "logs")
    return pd.DataFrame(values).add_prefix("GENE")


def with_gaps(values, share=0.2, filler=np.nan):
    return np.where(np.random.default_rng(int(values[0] * 100)).random(ROWS) < share, filler, values)


def as_number(days):
    """As 20150317."""
    return (pd.Timestamp("2010-01-01") + pd.to_timedelta(days, "D")).strftime("%Y%m%d").astype(int)


def suspects(load, frame, **options):
    """The columns that the refusal says to drop."""
    with pytest.raises(UserError) as refusal:
        load(frame, **options)
    return {each.value.strip("'") for each in refusal.value.options if each.name == "drop"}


END = AGE + MONTHS / 12
SPANS = {
    "ages": (AGE.round(1), END.round(1)),
    "whole years": (np.floor(AGE), np.floor(END)),
    "days to birth": (-np.rint(AGE * 365.25), END.round(2)),
    "spreadsheet dates": (np.rint(40000 + START), np.rint(40000 + START + MONTHS * 30.44)),
    "dates as numbers": (as_number(START), as_number(START + MONTHS * 30.44)),
    "seconds": (1.4e9 + START * 86400, 1.4e9 + (START + MONTHS * 30.44) * 86400),
    "gaps": (with_gaps(AGE.round(1)), with_gaps(END.round(1))),
    "codes": (with_gaps(AGE.round(1), 0.15, -999), with_gaps(END.round(1), 0.05, 9999)),
    "noise": (AGE + RNG.normal(0, 0.7, ROWS), END + RNG.normal(0, 0.7, ROWS)),
}


@pytest.mark.parametrize("span", SPANS)
def test_two_columns_whose_difference_is_the_time_stop_the_study(span, load):
    first, last = SPANS[span]
    frame = assay().assign(a=first, b=last, months=MONTHS, event=DIED)
    assert suspects(load, frame, **SURVIVAL) == {"a", "b"}
    assert suspects(load, frame, **SURVIVAL, keep="a") == {"b"}
    assert "a" in load(frame, **SURVIVAL, drop="b").names
    assert "b" in load(frame, **SURVIVAL, allow="a,b").names


@pytest.mark.parametrize("kind", ["noise", "counts", "radiomics"])
@pytest.mark.parametrize("names", [("a", "b"), ("GENE9001", "GENE9002")])
def test_they_are_found_beside_any_assay(kind, names, load):
    ages = dict(zip(names, SPANS["whole years"], strict=True))
    frame = assay(kind, 1500).assign(**ages, months=MONTHS, event=DIED)
    assert suspects(load, frame, **SURVIVAL) == set(names)


@pytest.mark.parametrize(
    "columns",
    [
        {"y": MONTHS},
        {"y": np.log(MONTHS + 1)},
        {"y": np.where(MONTHS > 24, "long", "short")},
        {"y": np.array(["mid", "early", "late"])[(MONTHS < 10) + 2 * (MONTHS > 35)]},
        {"y": np.where(DIED, "Dead", "Alive")},
        {"y": np.random.default_rng(2).integers(0, 2, ROWS), "OS_MONTHS": MONTHS},
    ],
)
def test_they_are_found_for_any_outcome(columns, load):
    first, last = SPANS["ages"]
    assert suspects(load, assay().assign(a=first, b=last, **columns), target="y") == {"a", "b"}


HEIGHT = RNG.normal(170, 9, ROWS).round()
FORMULAS = {
    "change": ({"a": BEFORE, "b": AFTER}, AFTER - BEFORE),
    "percent change": ({"a": BEFORE, "b": AFTER}, (100 * (AFTER / BEFORE - 1)).round(1)),
    "responder": ({"a": BEFORE, "b": AFTER}, AFTER < 0.95 * BEFORE),
    "sum": ({"a": BEFORE, "b": HEIGHT, "c": AGE}, BEFORE + HEIGHT - AGE),
    "body-mass index": ({"a": BEFORE, "b": HEIGHT}, (BEFORE / (HEIGHT / 100) ** 2).round(1)),
    "mean of items": (dict(ITEMS), ITEMS.mean(axis=1).round(2)),
}


@pytest.mark.parametrize("formula", FORMULAS)
def test_an_outcome_that_is_a_formula_of_columns_stops_the_study(formula, load):
    columns, y = FORMULAS[formula]
    assert suspects(load, assay().assign(**columns, y=y), target="y") == set(columns)


INDICATORS = pd.get_dummies(PATTERN, prefix="is", dtype=int)
ILL = np.isin(PATTERN, [1, 4, 6])
SPELLINGS = {
    "0 and 1": INDICATORS,
    "all but the first": INDICATORS.iloc[:, 1:],
    "words": INDICATORS.map({0: "no", 1: "yes"}.get),
    "1 and 2": 2 - INDICATORS,
    "ticks": INDICATORS.map({1: "x"}.get),
    "gaps": INDICATORS.mask(np.random.default_rng(3).random(INDICATORS.shape) < 0.02),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_indicators_that_give_the_class_stop_the_study(spelling, load):
    flags = SPELLINGS[spelling]
    frame = assay().assign(**flags, sex=DIED, y=ILL ^ (np.arange(ROWS) == 5))
    named = suspects(load, frame, target="y")
    assert {"is_1", "is_4", "is_6"} <= named <= set(flags)
    assert suspects(load, frame.assign(pattern=PATTERN), target="y", drop="pattern") == set(flags)
    assert "sex" in load(frame, target="y", drop=list(flags)).names


def test_indicators_among_many_flags_and_of_an_event_or_a_time(load):
    mutations = (assay(features=300) > 0.8).astype(int)
    assert {"is_1", "is_4", "is_6"} <= suspects(load, mutations.assign(**INDICATORS, y=ILL), target="y")
    frame = assay().assign(months=MONTHS, event=DIED)
    causes = {f"c{cause}": DIED * (cause == PATTERN % 3) for cause in range(3)}
    assert suspects(load, frame.assign(**causes), **SURVIVAL) == set(causes)
    bands = pd.get_dummies(np.digitize(MONTHS, [10, 20, 35]), prefix="band", dtype=int)
    assert suspects(load, frame.assign(**bands), **SURVIVAL) == set(bands)


def test_a_dropped_score_that_defines_the_class_comes_back_as_its_items(load):
    frame = ITEMS.assign(age=AGE, total=ITEMS.sum(axis=1), y=ITEMS.sum(axis=1) >= 14)
    assert suspects(load, frame, target="y", drop="total") == set(ITEMS)


RELATED = (PATTERN + RNG.normal(0, 2, ROWS) > 4).astype(int)
STAGE = np.array(list("ABCDEFGH"))[PATTERN]


@pytest.mark.parametrize(
    ("dropped", "copies"),
    [
        (STAGE, {"copy": PATTERN}),
        (PATTERN, {"copy": np.char.lower(STAGE)}),
        (STAGE, dict(INDICATORS)),
        (PATTERN + BEFORE / 50, {"copy": (2.2 * (PATTERN + BEFORE / 50)).round(1)}),
    ],
)
def test_a_copy_of_a_dropped_column_stops_the_study_if_that_follows_the_outcome(dropped, copies, load):
    frame = assay().assign(leak=dropped, **copies)
    assert suspects(load, frame.assign(y=RELATED), target="y", drop="leak") == set(copies)
    assert set(copies) <= set(load(frame.assign(y=DIED), target="y", drop="leak").names)


def test_dropping_a_total_or_a_like_measurement_is_no_leak(load):
    total = ITEMS.sum(axis=1)
    y = total + np.random.default_rng(4).normal(0, 4, ROWS) > 14
    assert load(ITEMS.assign(total=total, y=y), target="y", drop="total").names == list(ITEMS)
    radius = np.exp(AGE / 30)
    frame = pd.DataFrame({"radius": radius, "area": radius**2, "y": AGE + BEFORE > 140})
    assert load(frame, target="y", drop="area").names == ["radius"]


@pytest.mark.parametrize("name", ["time_on_study", "observation_period", "Days at risk", "person_years"])
def test_the_time_under_observation_is_left_out_beside_death_whatever_its_values(name, load):
    frame = assay().assign(**{name: MONTHS[::-1]}, age_at_study_entry_years=AGE, died=DIED)
    assert load(frame, target="died").dropped == {name: "a follow-up time"}


def test_another_duration_is_left_out_if_the_event_cuts_it_short(load):
    frame = assay().assign(weeks_enrolled=MONTHS * 4.3, pack_years=START * (1 + DIED) / 50, died=DIED)
    assert list(load(frame, target="died").dropped) == ["weeks_enrolled"]


def test_follow_up_under_any_name_stops_the_study(load):
    assert suspects(load, assay().assign(dauer=MONTHS, died=DIED), target="died") == {"dauer"}
    inexact = MONTHS * np.random.default_rng(5).lognormal(0, 0.3, ROWS)
    assert suspects(load, assay().assign(dauer=inexact, months=MONTHS, event=DIED), **SURVIVAL) == {"dauer"}
    frame = assay().assign(OS_MONTHS=MONTHS, dauer=np.rint(MONTHS * 30.44), y=ILL)
    assert suspects(load, frame, target="y") == {"dauer"}


@pytest.mark.parametrize("seed", range(6))
def test_strong_predictors_are_no_leak(seed, load):
    rng = np.random.default_rng(seed)
    rows, features = [30, 80, 400][seed % 3], [6, 120][seed % 2]
    values = rng.normal(size=(rows, features)) + 0.7 * rng.normal(size=(rows, 1))
    flags = rng.random((rows, 30)) < rng.uniform(0.02, 0.5, 30)
    frame = pd.DataFrame(np.hstack([np.exp(values / 2), flags])).add_prefix("x")
    signal = 2 * frame["x0"] - frame["x1"] + 2 * flags[:, 0] + rng.normal(0, 0.3, rows)
    times = rng.exponential(np.exp(-signal / signal.std()))
    for columns, options in [
        ({"y": signal}, {"target": "y"}),
        ({"y": signal > signal.median()}, {"target": "y"}),
        ({"months": times, "event": rng.integers(0, 2, rows)}, SURVIVAL),
    ]:
        assert load(frame.assign(**columns), **options).names == list(frame)


def test_a_rare_flag_in_a_long_table_is_no_band_of_a_number(load):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {"drug": np.where(rng.random(3000) < 0.004, "yes", "no"), "y": rng.normal(size=3000)}
    )
    assert load(frame, target="y").names == ["drug"]


OUTCOMES = [({"y": ILL}, {"target": "y"}), ({"months": MONTHS, "event": DIED}, SURVIVAL)]


@pytest.mark.parametrize(("columns", "options"), OUTCOMES)
@pytest.mark.parametrize("kind", ["counts", "logs", "flags"])
def test_a_gene_named_like_an_outcome_stays(kind, columns, options, load):
    genes = (assay(features=200) > 0.5).astype(int) if kind == "flags" else assay(kind, 200)
    names = ["TTR", "EFS", "Mos", "T", *(["survival_time", "Ids", "row", "PID"] if kind == "counts" else [])]
    genes.columns = [*names, *genes.columns[len(names) :]]
    dataset = load(genes.assign(**columns), **options)
    assert (dataset.names, dataset.describe()["groups"]) == (list(genes), ROWS)


@pytest.mark.parametrize("kind", ["counts", "logs", "radiomics"])
@pytest.mark.parametrize("name", ["TTR", "PFS", "OS_MONTHS"])
def test_a_time_beside_an_assay_is_still_left_out(kind, name, load):
    frame = assay(kind, 200).assign(**{name: np.rint(MONTHS * 30)}, y=MONTHS + AGE > 85)
    assert list(load(frame, target="y").dropped) == [name]


def test_an_endpoint_among_mutations_is_known_by_its_companion_or_its_course(load):
    frame = (assay(features=200) > 0).astype(int).assign(months=MONTHS, event=DIED)
    frame = frame.assign(DSS=DIED * (PATTERN > 1), PFI=ILL * 1, PFI_time=START)
    assert list(load(frame, **SURVIVAL).dropped) == ["DSS", "PFI", "PFI_time"]


def beside_noise(rng, **columns):
    return pd.DataFrame(rng.normal(size=(150, 120)).round(3)).add_prefix("g").assign(**columns)


def test_three_rounded_columns_that_give_the_follow_up_stop_the_study(load):
    rng = np.random.default_rng(0)
    years, age, entry = rng.exponential(4, 150), rng.integers(35, 85, 150), rng.integers(1995, 2010, 150)
    frame = beside_noise(rng, a=entry - age, b=age, c=(entry + years).round(), t=years, e=np.arange(150) % 2)
    with pytest.raises(UserError, match="'a', 'b', 'c' together"):
        load(frame, time="t", event="e", event_value=1)
    assert "c" in load(frame.assign(c=rng.permutation(frame["c"])), time="t", event="e", event_value=1).names


@pytest.mark.parametrize("rule", ["a / b ** 2 > 30", "a / b > 50", "a - b * 40 > 15"])
def test_a_class_that_is_a_cut_through_two_columns_stops_the_study(load, rule):
    rng = np.random.default_rng(0)
    frame = beside_noise(rng, a=rng.normal(80, 15, 150).round(), b=rng.normal(1.7, 0.15, 150).round(2))
    frame = frame.assign(y=frame.eval(rule), b=frame["b"] * 40)
    with pytest.raises(UserError, match="'a', 'b' together"):
        load(frame, target="y")


def test_cycles_in_a_wide_table_may_differ_by_class(load):
    rng = np.random.default_rng(0)
    loading, ill = rng.normal(0, 2, 150), np.arange(150) % 2
    frame = pd.DataFrame({"Ct_GAPDH": 18 + loading, "IL6 Cq": 25 + loading + rng.normal(ill, 0.2), "y": ill})
    assert len(load(frame, target="y").names) == 2

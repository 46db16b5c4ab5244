"""Classes, numbers and survival as outcomes, and the outcome among the features."""

import numpy as np
import pandas as pd
import pytest

import raymeta
from raymeta.data import load_new_samples
from raymeta.errors import UserError

ROWS = 60
TIMES = np.random.default_rng(1).exponential(400, ROWS).round(1)
DIED = np.arange(ROWS) % 3 == 0
CASE = np.arange(ROWS) < 30
SURVIVAL = {"time": "time", "event": "event"}


def table(features=2, **columns):
    values = np.random.default_rng(0).normal(size=(ROWS, features)).round(3)
    return pd.DataFrame(values).add_prefix("g").assign(**columns)


def cycled(*values):
    return [values[row % len(values)] for row in range(ROWS)]


@pytest.mark.parametrize(
    ("y", "task"),
    [
        (TIMES, "regression"),
        (np.rint(TIMES), "regression"),
        (cycled(*np.arange(12) / 4), "regression"),
        (cycled(1, 2, 3, 4, 5), "classification"),
        (cycled(0.5, 2.5), "classification"),
    ],
)
def test_the_task_is_inferred(y, task, load):
    assert load(table(y=y), target="y").task == task


def test_whole_numbers_that_could_be_classes_need_a_task(load):
    frame = table(y=cycled(*range(15, 30)))
    with pytest.raises(UserError, match=r"task='regression'.*task='classification'"):
        load(frame, target="y")
    assert len(load(frame, target="y", task="classification").classes) == 15
    assert load(frame, target="y", task="regression").y.tolist() == frame["y"].tolist()


def test_a_number_keeps_its_digits_and_loses_its_empty_rows(write, load):
    cells = ["", "[Not Available]", *map(str, TIMES[2:])]
    dataset = load(write(table(y=cells).to_csv(index=False)), target="y")
    assert (dataset.y.tolist(), dataset.unlabelled) == (TIMES[2:].tolist(), 2)


@pytest.mark.parametrize(
    ("name", "event", "censored"),
    [
        ("event", 1, 0), ("DEATH_EVENT", True, False), ("relapse", "Yes", "No"), ("OS", 1.0, 0.0),
        ("status", "Dead", "Alive"), ("OS_STATUS", "1:DECEASED", "0:LIVING"),
        ("DSS_STATUS", "1:DEAD WITH TUMOR", "0:ALIVE OR DEAD TUMOR FREE"),
        ("DFS_STATUS", "1:Recurred/Progressed", "0:DiseaseFree"), ("x", "event", "no event"),
    ],
)  # fmt: skip
def test_an_evident_event_needs_no_option(name, event, censored, load):
    frame = table(time=TIMES, **{name: [event if each else censored for each in DIED]})
    dataset = load(frame, time="time", event=name)
    assert (dataset.y["event"].tolist(), dataset.y["time"].tolist()) == (DIED.tolist(), TIMES.tolist())
    assert (dataset.task, dataset.names) == ("survival", ["g0", "g1"])


@pytest.mark.parametrize(
    ("name", "event", "censored", "value"),
    [
        ("Status", 0, 1, 0), ("cens", 1, 0, 1), ("censored", "no", "yes", "No"), ("event", 2, 1, 2),
        ("alive", 0, 1, "0.0"), ("event_free", 0, 1, 0), ("status", "1:A", "0:B", 1),
        ("event", "D", "C", "d"),
    ],
)  # fmt: skip
def test_an_ambiguous_event_is_never_guessed(name, event, censored, value, load):
    frame = table(time=TIMES, **{name: [event if each else censored for each in DIED]})
    with pytest.raises(UserError, match="`event_value`"):
        load(frame, time="time", event=name)
    assert load(frame, time="time", event=name, event_value=value).y["event"].tolist() == DIED.tolist()


@pytest.mark.parametrize("y", [1.7e9 + np.rint(TIMES), 1e7 + TIMES / 8, -1e12 + np.rint(TIMES) / 2])
@pytest.mark.parametrize("saved", [None, {}, {"sep": ";", "decimal": ","}])
def test_a_number_far_from_zero_keeps_its_differences(y, saved, write, load):
    frame = table(y=y)
    dataset = load(frame if saved is None else write(frame.to_csv(index=False, **saved)), target="y")
    assert (dataset.task, dataset.y.tolist()) == ("regression", y.tolist())


def test_ties_zeros_and_gaps_in_a_labels_file(write, load):
    ids, times = [f"S{row}" for row in range(ROWS)], [None, *(TIMES[1:] // 200)]
    status = np.where(DIED, "Dead", "Alive").astype(object)
    status[1] = "[Unknown]"
    labels = write(pd.DataFrame({"id": ids, "time": times, "event": status})[::-1].to_csv(index=False))
    dataset = load(table(id=ids), labels=labels, **SURVIVAL)
    assert (dataset.y["time"].tolist(), dataset.y["event"].tolist()) == (times[2:], DIED[2:].tolist())
    assert dataset.describe()["outcome"]["low"] == 0
    assert dataset.unlabelled == 2


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"time": TIMES - 50}, SURVIVAL, "is negative in"),
        ({"time": 0}, SURVIVAL, "no time above zero"),
        ({"time": cycled("2020-01-01", "2021-05-06")}, SURVIVAL, "as a number"),
        ({"time": 12}, SURVIVAL, "no times to rank.*target='event'"),
        ({"time": np.where(DIED, 12, TIMES % 12)}, SURVIVAL, "no times to rank"),
        ({"event": 0}, SURVIVAL, "No row with a time has the event"),
        ({"event": cycled(0, 1, 2)}, SURVIVAL, "never guessed"),
        ({}, SURVIVAL | {"event_value": 7}, "There is no event value '7'"),
        ({}, {"time": "time"}, "needs both"),
        ({}, {"time": "time", "event": "time"}, "named by both"),
        ({}, SURVIVAL | {"target": "g0"}, "`target` does not go with"),
        ({}, {"target": "g0", "task": "regression", "positive": "1"}, "`positive` does not go with"),
        ({"y": cycled("a", "b")}, {"target": "y", "task": "regression"}, "needs numbers"),
        ({"y": 3.5}, {"target": "y", "task": "regression"}, "does not vary"),
    ],
)
def test_unusable_outcomes(columns, options, message, load):
    with pytest.raises(UserError, match=message):
        load(table(**{"time": TIMES, "event": DIED * 1} | columns), **options)


def test_inspect_describes_the_outcome():
    found = raymeta.inspect(table(time=TIMES, event=DIED * 1), **SURVIVAL)
    assert (found["task"], found["outcome"]["events"], found["outcome"]["censored"]) == ("survival", 20, 40)
    few = raymeta.inspect(table(time=TIMES, event=np.arange(ROWS) < 2), **SURVIVAL)
    assert few["notes"][-1].startswith("fit will stop")
    assert raymeta.inspect(table(y=TIMES), target="y")["outcome"]["median"] == np.median(TIMES)


def test_a_cohort_is_read_with_the_coding_of_the_training_file(load):
    frame = table(time=TIMES, event=1 + DIED)
    dataset = load(frame, **SURVIVAL, event_value=2)
    assert load_new_samples(frame, dataset.schema, **SURVIVAL).y.tolist() == dataset.y.tolist()
    with pytest.raises(UserError, match="`event_value`"):
        load_new_samples(
            frame.rename(columns={"event": "status"}), dataset.schema, time="time", event="status"
        )
    with pytest.raises(UserError, match="without events cannot be scored"):
        load_new_samples(frame.assign(event=1), dataset.schema, **SURVIVAL)
    with pytest.raises(UserError, match="`time` and `event`"):
        load_new_samples(frame, dataset.schema, target="event")
    schema = load(table(y=TIMES), target="y").schema
    assert load_new_samples(table(y=cycled(1, 2)), schema, target="y").y.tolist() == cycled(1, 2)


@pytest.mark.parametrize("blank", ["[Not Available]", "[Not Evaluated]", "not reported", "Unknown"])
def test_a_label_that_says_there_is_none_is_no_class(blank, load):
    dataset = load(table(y=cycled("Positive", "Negative", blank)), target="y")
    assert (dataset.classes, dataset.unlabelled) == (["Negative", "Positive"], 20)


def test_unknown_is_a_class_on_request(load):
    frame = table(y=cycled("ND", "T2D", "Unknown"))
    assert load(frame, target="y", classes="ND,Unknown").classes == ["ND", "Unknown"]
    assert load(frame, target="y", classes="a=ND,b=*").describe()["classes"] == {"a": 20, "b": 20}


def test_codes_that_differ_in_a_final_zero_stay_apart(write, load):
    frame = table(y=cycled("1.1", "1.10", "1.2"))
    dataset = load(write(frame.to_csv(index=False)), target="y")
    assert dataset.describe()["classes"] == {"1.1": 20, "1.10": 20, "1.2": 20}
    cohort = write(frame[1::3].to_csv(index=False), "cohort.csv")
    assert set(load_new_samples(cohort, dataset.schema, target="y").y) == {dataset.classes.index("1.10")}


@pytest.mark.parametrize("control", ["CN", "ctr", "HE", "Blood Donor", "NL", "Con", "sham"])
def test_a_rare_control_is_not_the_positive_class(control, load):
    dataset = load(table(y=cycled("AD", "AD", control)), target="y")
    assert dataset.classes[dataset.positive] == "AD"


OTHER_OUTCOMES = {
    "OS_MONTHS": TIMES,
    "DSS_STATUS": np.where(DIED & CASE, "1:DEAD WITH TUMOR", "0:ALIVE OR DEAD TUMOR FREE"),
    "PFI.time": TIMES / 2,
    "PFI": CASE * 1,
    "days_to_last_followup": TIMES * 30,
    "futime": TIMES + 1,
    "cause_of_death": np.where(DIED, "cancer", None),
}
PREDICTORS = {
    "time_in_hospital": cycled(*range(7)),
    "prior_recurrence": cycled(0, 1, 1, 0),
    "heart_failure": cycled(0, 1),
    "age_years": cycled(*range(50, 57)),
    "EFS": TIMES[::-1],
    "smoking_status": cycled("never", "current"),
}


@pytest.mark.parametrize("options", [{"target": "OS_STATUS"}, {"time": "time", "event": "OS_STATUS"}])
def test_follow_up_times_and_other_outcomes_are_left_out(options, load):
    status = np.where(DIED, "1:DECEASED", "0:LIVING")
    frame = table(**OTHER_OUTCOMES, **PREDICTORS, time=TIMES, OS_STATUS=status)
    dataset = load(frame, **options)
    assert dataset.names == ["g0", "g1", *PREDICTORS]
    assert any("Columns:" in line and "'OS_MONTHS'" in line for line in dataset.briefing())
    assert "OS_MONTHS" in load(frame, **options, keep="OS_MONTHS").names


def test_siblings_are_found_by_their_values(load):
    noise = np.random.default_rng(2).normal(0, 30, ROWS)
    frame = table(total_UPDRS=TIMES, motor_UPDRS=TIMES + noise, total_protein=noise)
    assert load(frame, target="total_UPDRS").dropped == {"motor_UPDRS": "another outcome"}
    frame = table(time=TIMES, event=DIED * 1, t2=np.where(CASE, TIMES, TIMES / 3))
    assert load(frame, **SURVIVAL).dropped == {"t2": "a follow-up time"}


ONE_OFF = CASE ^ (np.arange(ROWS) == 7)
COPIES = {
    "stage": np.where(CASE, cycled("I", "II", "III"), None),
    "flag": ONE_OFF * 1,
    "referral": np.where(ONE_OFF, cycled("oncology", "surgery"), cycled("screening", "family")),
    "tumour_size": np.where(CASE & (np.arange(ROWS) > 4), TIMES, np.nan),
    "ki67": np.where(CASE, TIMES, np.nan),
}


@pytest.mark.parametrize("features", [2, 300])
@pytest.mark.parametrize("name", COPIES)
def test_a_clinical_near_copy_stops_until_it_is_settled(name, features, load):
    frame = table(features, y=np.where(CASE, "tumour", "normal"), **{name: COPIES[name]})
    with pytest.raises(UserError, match=f"drop='{name}'.*`allow`"):
        load(frame, target="y")
    assert name not in load(frame, target="y", drop=name).names
    assert name in load(frame, target="y", keep=name).names
    assert name in load(frame, target="y", allow=name).names


def test_a_column_that_is_empty_in_one_of_several_classes_stops(load):
    frame = table(y=np.where(CASE, cycled("A", "B"), "normal"), stage=COPIES["stage"])
    with pytest.raises(UserError, match=r"'stage'.*empty"):
        load(frame, target="y")


def test_one_strong_marker_in_an_assay_does_not_stop(load):
    rng = np.random.default_rng(0)
    proteins = table(60, y=CASE * 1).assign(g0=lambda frame: frame["g0"].where(CASE))
    mutations = (table(300) > 0).astype(int).assign(y=CASE * 1, g0=ONE_OFF * 1)
    spectra = table(100).assign(y=lambda frame: frame["g0"] + rng.normal(0, 0.1, ROWS))
    assert all("g0" in load(frame, target="y").names for frame in (proteins, mutations, spectra))


@pytest.mark.parametrize(
    ("options", "copy"),
    [
        ({"target": "y"}, np.log1p(TIMES)),
        ({"target": "y"}, np.rint(TIMES / 7)),
        ({"target": "y"}, np.where(TIMES > 300, "long", "short")),
        ({"time": "y", "event": "event"}, TIMES / 365),
        ({"time": "y", "event": "event"}, np.where(DIED, cycled("heart", "lung"), None)),
    ],
)
def test_a_copy_of_a_number_or_of_survival_stops(options, copy, load):
    with pytest.raises(UserError, match="drop='x'"):
        load(table(y=TIMES, event=DIED * 1, x=copy), **options)

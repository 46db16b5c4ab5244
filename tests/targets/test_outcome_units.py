"""Nothing depends on the unit or the offset of a numeric outcome, or of survival times."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

import raymeta
from raymeta import CoxRegression, HazardNetwork, NetworkRegressor, PanelSelector, survival_array
from raymeta.estimators.named_models import named_model
from raymeta.models.outcome_scale import OutcomeScale
from raymeta.targets.survival import Survival

RNG = np.random.default_rng(0)
X = RNG.normal(size=(90, 12)).astype(np.float32)
SIGNAL = (X[:, 0] - X[:, 1] + np.abs(X[:, 2])).astype(float)
NUMBERS = np.round(SIGNAL + 0.5 * RNG.normal(size=90), 2)
TIMES, EVENTS = np.round(RNG.exponential(np.exp(-SIGNAL)), 2) + 0.01, RNG.random(90) < 0.75

# An offset is in units. At 1e7, single precision keeps nothing of the outcome, and double nine digits.
units = st.floats(-15, 15).map(lambda power: 10**power)
offsets = st.sampled_from([0, 273.15, 1e7])
EXTREMES = [(1e-9, 0), (3e11, 0), (1, 1e7)]


def in_any_unit(test):
    for unit, offset in EXTREMES:
        test = example(unit=unit, offset=offset)(test)
    return settings(max_examples=3)(given(unit=units, offset=offsets)(test))


def test_a_constant_outcome_keeps_its_value():
    y = np.full(7, 0.1)
    scale = OutcomeScale.of(y)
    assert not scale.standardize(y).any()
    assert scale.restore(np.zeros(1)) == pytest.approx(0.1)


@pytest.mark.parametrize("name", ["ridge", "random-forest", "knn", "svm"])
@in_any_unit
def test_named_regressors(name, unit, offset):
    def predictions(y):
        model = named_model("regression", name).make(0, 60)
        if name == "random-forest":
            model.set_params(n_estimators=5)
        return model.fit(X[:60], y[:60]).predict(X[60:])

    found = predictions(unit * (NUMBERS + offset)) / unit - offset
    np.testing.assert_allclose(found, predictions(NUMBERS), atol=2e-3 if name == "svm" else 1e-5)


@in_any_unit
def test_the_network_for_numbers(unit, offset):
    def predictions(y):
        return NetworkRegressor(epochs=10, random_state=0).fit(X[:60], y[:60]).predict(X[60:])

    found = predictions(unit * (NUMBERS + offset)) / unit - offset
    np.testing.assert_allclose(found, predictions(NUMBERS), atol=1e-4)


@pytest.mark.parametrize("model", [CoxRegression(), HazardNetwork(epochs=10, intervals=2, random_state=0)])
@in_any_unit
def test_estimators_for_survival(model, unit, offset):
    def chances(times):
        return model.fit(X, survival_array(EVENTS, times)).predict_survival(X, times[:3])

    np.testing.assert_array_equal(chances(unit * (TIMES + offset)), chances(TIMES))


@pytest.mark.parametrize("filter", ["preconditioned", "f-test", "mrmr", "cfs"])
@in_any_unit
def test_the_selector(filter, unit, offset):
    def panel(y):
        return PanelSelector(4, filter=filter, evaluations=100, random_state=0).fit(X, y).panel_.tolist()

    assert panel(unit * (NUMBERS + offset)) == panel(NUMBERS)
    assert panel(survival_array(EVENTS, unit * (TIMES + offset))) == panel(survival_array(EVENTS, TIMES))


@pytest.mark.parametrize("offset", [0, 14, 140, 1000])
def test_default_horizons_lie_among_the_events(offset):
    times = offset + np.arange(1.0, 91) ** 3 / 3000
    dataset = SimpleNamespace(y=survival_array(np.ones(90), times), schema=SimpleNamespace(time="days"))
    first, _, last = Survival.of(dataset).horizons
    assert times.min() <= first < last <= times.max()


@pytest.fixture
def fit(tmp_path_factory, monkeypatch, small_forests):
    """The default procedure, with every route, quick model and baseline."""
    monkeypatch.setattr("raymeta.report.writer.write_report", lambda *_, **__: None)

    def run(columns, **options):
        table = pd.DataFrame(X).add_prefix("g").assign(**columns)
        out = tmp_path_factory.mktemp("fit")
        return raymeta.fit(table, out=out, folds=2, evaluations=2, max_features=3, workers=1, **options)

    return run


def scores_of(result, metric):
    return {
        (model, end): each[metric][end] for model, each in result.scores.items() for end in ("mean", "low")
    }


@pytest.mark.slow
def test_a_fit_of_numbers(fit):
    plain = fit({"y": NUMBERS}, target="y")
    assert plain.scores["random-forest"]["r2"]["mean"] > 0.1
    for unit, offset in [(1e-9, 0), (3e11, 1000)]:
        other = fit({"y": unit * (NUMBERS + offset)}, target="y")
        assert other.panel == plain.panel
        assert scores_of(other, "r2") == pytest.approx(scores_of(plain, "r2"), abs=1e-3)
        rmse = {key: each / unit for key, each in scores_of(other, "rmse").items()}
        assert rmse == pytest.approx(scores_of(plain, "rmse"), abs=1e-3)
        found = other.predictions["predicted"] / unit - offset
        np.testing.assert_allclose(found, plain.predictions["predicted"], atol=1e-3)
        saved = [
            raymeta.predict(each, pd.DataFrame(X).add_prefix("g"))["predicted"] for each in (other, plain)
        ]
        np.testing.assert_allclose(saved[0] / unit - offset, saved[1], atol=1e-3)


@pytest.mark.slow
def test_a_fit_of_survival(fit):
    def in_unit(unit, offset):
        columns = {"time": unit * (TIMES + offset), "event": EVENTS.astype(int)}
        return fit(columns, time="time", event="event", horizons=[unit * (0.505 + offset)])

    plain = in_unit(1, 0)
    for unit, offset in [(1e-9, 0), (2e4, 1000)]:
        other = in_unit(unit, offset)
        assert other.panel == plain.panel
        np.testing.assert_allclose(other.predictions["risk"], plain.predictions["risk"], atol=1e-6)
        for metric in ("c_index", "uno_c", "auc", "brier"):
            assert scores_of(other, metric) == pytest.approx(scores_of(plain, metric), abs=1e-6, nan_ok=True)

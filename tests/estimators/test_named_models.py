import numpy as np
import pytest
import skops.io

from raymeta import UserError, survival_array
from raymeta.estimators.named_models import NETWORKS, named_model
from raymeta.results.models import TRUSTED_TYPES

RNG = np.random.default_rng(0)
X = RNG.uniform(-2, 2, size=(80, 3))
OUTCOMES = {
    "classification": (X[:, 0] > 0).astype(int),
    "regression": 3 * X[:, 0],
    "survival": survival_array(np.ones(80), np.exp(-X[:, 0])),
}
NAMES = {
    "classification": ["logistic", "naive-bayes", "random-forest", "knn", "svm"],
    "regression": ["ridge", "random-forest", "knn", "svm"],
    "survival": ["cox"],
}


@pytest.mark.parametrize(("task", "name"), [(task, name) for task in NAMES for name in NAMES[task]])
def test_a_named_model_takes_its_settings_learns_and_can_be_saved(task, name):
    named = named_model(task, name)
    model = named.make(0, 60)
    assert set(named.space(60, 3)) <= set(model.get_params())
    if name == "random-forest":
        model.set_params(n_estimators=10, max_features=None)
    assert model.fit(X[:60], OUTCOMES[task][:60]).score(X[60:], OUTCOMES[task][60:]) > 0.6
    loaded = skops.io.loads(skops.io.dumps(model), trusted=TRUSTED_TYPES)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))


@pytest.mark.parametrize("task", NAMES)
def test_each_outcome_has_its_network_and_refuses_other_names(task):
    assert isinstance(named_model(task, "network").make(0, 60), NETWORKS[task])
    with pytest.raises(UserError, match="Did you mean 'network'"):
        named_model(task, "netwrk")

import numpy as np
import pytest

from raymeta.selection.objective import PanelObjective
from raymeta.selection.pool import Pool
from raymeta.selection.training_set import TrainingSet


def test_a_panel_is_scored_once_a_failure_is_worst_and_the_smaller_of_equals_wins():
    data = TrainingSet.of(np.random.default_rng(0).normal(size=(20, 5)), np.arange(20) % 2)
    pool = Pool(data, np.array([4, 2, 0]), np.zeros((0, 2), int), keep=np.array([1]), room=2)
    objective = PanelObjective(pool, size_penalty=0, prior=0)

    def batch(panels, losses):
        new = objective.enter(np.array(panels, bool))
        assert len(new) == len(losses)
        objective.set_losses(new, np.array(losses))
        return objective.latest_values().tolist()

    assert batch([[1, 1, 0], [0, 0, 1], [1, 1, 0]], [0.5, np.nan]) == [0.5, np.inf, 0.5]
    assert batch([[1, 1, 0], [0, 1, 0]], [0.5 + 1e-13]) == [0.5, 0.5]
    panel, history = objective.best_and_history()
    assert panel.tolist() == [1, 2]
    assert history["evaluations"].tolist() == [3, 5]
    assert history["size"].tolist() == [3, 2]
    assert history["mean_size"] == pytest.approx([8 / 3, 2.5])

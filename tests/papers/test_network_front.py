import runpy
from pathlib import Path

import numpy as np
import pytest


@pytest.mark.slow
def test_a_wider_network_has_more_weights_and_a_lower_loss():
    problem = runpy.run_path(str(Path(__file__).parents[2] / "jobs" / "network_front.py"))["PROBLEM"]
    (narrow, few), (wide, many) = problem(np.array([[1.2, 1, -2, 0], [1.2, 4, -2, 0]]))
    assert (few, many) == (65 * 2 + 3 * 10, 65 * 16 + 17 * 10) and wide < 0.3 < narrow

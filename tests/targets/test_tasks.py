import numpy as np
import pytest

from raymeta import UserError
from raymeta.targets import task_of


def test_whole_numbers_are_read_as_what_they_must_be():
    assert task_of(np.arange(100) % 3 * 5) == task_of(np.arange(100) % 26) == "classification"
    assert task_of(np.arange(100) * 3) == task_of(np.arange(100) % 3 / 2) == "regression"
    ages = 20 + np.arange(100) % 25
    with pytest.raises(UserError, match="task='regression'"):
        task_of(ages)
    assert task_of(ages, "regression") == "regression"

"""A fingerprint changes with any setting, and with nothing else."""

from functools import partial

import numpy as np
import pytest
from scipy.stats import loguniform
from sklearn.svm import SVC

from raymeta import PanelSelector, Real
from raymeta.descriptions import describe, fingerprint


def column(changed):
    return np.where(np.arange(5000) == 2500, changed, 0.0)  # the middle is what a repr leaves out


@pytest.mark.parametrize(
    "make",
    [
        column,
        lambda number: SVC(C=number),
        lambda number: {"rate": [Real(0, number)]},
        lambda number: loguniform(0.1, number),
        lambda number: partial(np.add, column(number)),
    ],
)
def test_equal_objects_agree_and_others_differ(make):
    assert fingerprint(make(1)) == fingerprint(make(1)) != fingerprint(make(2))


def test_workers_and_addresses_in_memory_do_not_count():
    assert fingerprint([PanelSelector(workers=4), object()]) == fingerprint([PanelSelector(), object()])


def test_only_the_users_own_source_counts_and_only_on_request():
    assert describe([column, SVC]) == ["column", "SVC"]
    own, installed = describe([column, SVC], sources=True)
    assert (len(own), installed) == (len("column") + 64, "SVC")

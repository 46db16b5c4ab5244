from collections import Counter
from dataclasses import dataclass

import msgpack
import numpy as np
import pytest

from raymeta.engine.failures import Failures
from raymeta.engine.packing import Extension, pack, unpack
from raymeta.errors import Option, UserError
from raymeta.extras import Extra


def test_arrays_come_back_exactly():
    array = np.array([[0.1, np.nan], [-np.inf, 3]], np.float32)
    np.testing.assert_array_equal(unpack(pack({"a": [array]}))["a"][0], array, strict=True)


@pytest.mark.parametrize(
    "value", [(1, [2, (3,)]), {(1, 2): "key"}, Option("folds", "3"), [Extra("r", ("a",)), Failures(2, 1)]]
)
def test_tuples_and_raymetas_records_keep_their_types(value):
    assert repr(unpack(pack(value))) == repr(value)


def test_numpys_scalars_and_subclasses_become_plain():
    assert repr(unpack(pack([np.float64(0.5), np.str_("a"), Counter("aa")]))) == "[0.5, 'a', {'a': 2}]"


@dataclass
class Foreign:
    x: int = 0


@pytest.mark.parametrize("value", [object(), Foreign(), 2**70])
def test_other_objects_are_refused(value):
    with pytest.raises((TypeError, OverflowError)):
        pack(value)


@pytest.mark.parametrize(
    ("module", "name"), [("os", "getcwd"), ("raymeta.__main__", "main"), ("raymeta.errors", "listing")]
)
def test_a_journal_can_name_nothing_but_a_record(module, name):
    forged = msgpack.packb(msgpack.ExtType(Extension.RECORD, pack([module, name, {}])))
    with pytest.raises(UserError, match="none of raymeta's records"):
        unpack(forged)

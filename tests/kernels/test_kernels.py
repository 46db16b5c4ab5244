import importlib
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit

from raymeta.kernels import lanes
from raymeta.kernels.lanes import WIDTH, aligned_zeros, place_of
from raymeta.kernels.product import Matrix, multiply


@njit
def product(result, left, right, shape, biases, accumulate):
    multiply(result, left, right, shape, biases, accumulate)


@given(
    shape=st.tuples(st.integers(1, 20), st.integers(1, 20), st.integers(1, 150)),
    transposed=st.booleans(),
    biased=st.booleans(),
    accumulate=st.booleans(),
)
def test_a_product_matches_numpy_and_writes_nothing_else(shape, transposed, biased, accumulate):
    (rows, depth, columns), rng = shape, np.random.default_rng(0)
    left, biases = rng.random((rows, depth), np.float32), rng.random(rows, np.float32)
    right, result = rng.random((depth, 160), np.float32), rng.random((rows + 1, columns + 1), np.float32)
    expected = result.copy()
    expected[:-1, :-1] = accumulate * result[:-1, :-1] + left @ right[:, :columns] + biased * biases[:, None]
    stored = left.T.copy() if transposed else left
    product(
        Matrix(place_of(result), columns + 1),
        Matrix(place_of(stored), *((1, rows) if transposed else (depth, 1))),
        Matrix(place_of(right), 160),
        shape,
        place_of(biases) if biased else 0,
        accumulate,
    )
    np.testing.assert_allclose(result, expected, rtol=1e-5)


@njit
def exp_and_log(values, count, exponentials, logarithms):
    for at in range(0, count, WIDTH):
        lanes.store(exponentials + at, lanes.exp(0 - lanes.load(values + at)))
        lanes.store(logarithms + at, lanes.log(lanes.load(values + at)))


def test_exp_and_log_match_numpy():
    values = np.geomspace(1e-9, 1e9, 4096, dtype=np.float32)
    exponentials, logarithms = aligned_zeros(4096), aligned_zeros(4096)
    exp_and_log(place_of(values), 4096, place_of(exponentials), place_of(logarithms))
    np.testing.assert_allclose(exponentials, np.exp(-values.astype(float)), rtol=1e-6, atol=1e-37)
    np.testing.assert_allclose(logarithms, np.log(values.astype(float)), rtol=5e-7, atol=1e-7)


def test_only_contiguous_float32_has_a_place():
    for array in (np.zeros(4), np.zeros((4, 4), np.float32).T):
        with pytest.raises(TypeError):
            place_of(array)


def test_cached_code_is_not_reused_after_a_kernel_in_another_file_changes(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    header = "from raymeta.kernels.compiling import entry_point, kernel\n"
    (tmp_path / "outer.py").write_text(f"{header}import inner\n@entry_point\ndef f(): return inner.g()")
    for answer, hits in ((1, 0), (1, 1), (2, 0)):
        (tmp_path / "inner.py").write_text(f"{header}@kernel\ndef g(): return {answer}")
        importlib.invalidate_caches()
        function = importlib.import_module("outer").f
        assert (function(), len(function.stats.cache_hits)) == (answer, hits)
        del sys.modules["outer"], sys.modules["inner"]

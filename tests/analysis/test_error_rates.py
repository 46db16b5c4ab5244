"""A few cells of the benchmark of error rates, where an earlier method failed by far."""

from functools import partial

import pytest

from benchmarks import error_rates


@pytest.mark.slow
def test_a_covariate_that_only_marks_the_site_gets_no_effect():
    found = error_rates.rates(
        partial(error_rates.covariates, "number"), error_rates.NULL["sites"], studies=30
    )
    assert found["number: a covariate's coefficient"] <= 14

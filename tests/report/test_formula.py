import re

import numpy as np
import pandas as pd
import pytest

import raymeta


@pytest.mark.slow
def test_the_equation_of_a_logged_assay_can_be_worked_out_from_the_file(tmp_path, undrawn, small_forests):
    rng = np.random.default_rng(0)
    logs = rng.uniform(4, 12, 60) + rng.normal(0, 0.7, (50, 60))
    table = pd.DataFrame(2**logs).add_prefix("M").assign(dose=logs[:, 7] - logs[:, 9])
    quick = {"model": "ridge", "space": {}, "selector": {"evaluations": 0}, "folds": 2, "workers": 1}
    result = raymeta.fit(table, "dose", max_features=2, out=tmp_path, **quick)

    page = result.report.read_text().replace("\N{MINUS SIGN}", "-").replace("\N{NO-BREAK SPACE}", "")
    intercept = float(re.search(r"dose = (-?[\d.e-]+) ", page)[1])
    products = re.findall(r"([+-][\d.]+)\N{MULTIPLICATION SIGN}log2\(1 \+ (M\d+)\)", page)
    assert {name for _, name in products} == {"M7", "M9"}
    by_hand = intercept + sum(float(factor) * np.log2(1 + table[name]) for factor, name in products)
    np.testing.assert_allclose(by_hand, table["dose"], atol=0.15)

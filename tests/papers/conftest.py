import runpy
import sys
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

JOBS = Path(__file__).resolve().parents[2] / "jobs"


@pytest.fixture(scope="session")
def planted(tmp_path_factory):
    def write(features=12, signals=4, effect=2.5):
        """90 rows, a third of them tumours, in which the first `signals` genes are raised."""
        rng = np.random.default_rng(0)
        ill = rng.permutation(90) % 3 == 0
        values = rng.normal(size=(90, features))
        values[:, :signals] += effect * ill[:, None]
        table = pd.DataFrame(values, columns=[f"g{column}" for column in range(features)])
        path = tmp_path_factory.mktemp("data") / "table.csv"
        table.assign(status=np.where(ill, "tumour", "normal")).to_csv(path, index=False)
        return path

    return write


@pytest.fixture
def run_job(tmp_path, undrawn, small_forests):
    def run(name, data, options="", workers=1):
        """Run a script's --quick form into tmp_path, and return its exit status."""
        common = ["--target", "status", "--quick", "--workers", str(workers), "--out", str(tmp_path)]
        arguments = [name, str(data), *common, *options.split()]
        with patch.object(sys, "argv", arguments), pytest.raises(SystemExit) as ended:
            runpy.run_path(str(JOBS / f"{name}.py"), run_name="__main__")
        return ended.value.code or 0

    return run

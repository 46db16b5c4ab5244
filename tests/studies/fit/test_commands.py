import io
import subprocess
import sys

import pandas as pd
import pytest

import raymeta
from raymeta.cli import main


@pytest.fixture
def run(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as end:
            main([str(each) for each in arguments])
        return end.value.code, *capsys.readouterr()

    return run


@pytest.mark.slow
def test_fit_status_and_predict(run, make_table, tmp_path):
    data, out = tmp_path / "data.csv", tmp_path / "results"
    make_table().to_csv(data, index=False)
    quick = ["--workers", 1, "--folds", 2, "--evaluations", 2, "--selector", "evaluations=100"]
    code, printed, _ = run("fit", data, "--target", "status", "--out", out, "--max-features", 3, *quick)
    assert code == 0
    assert all(
        text in printed for text in ("random-forest", "'g0'", "'tumour' as the positive", "report.html")
    )
    assert run("status", out)[1] == "fit: finished\n"
    assert len(pd.read_csv(io.StringIO(run("predict", out, data)[1]))) == 90


@pytest.mark.slow
def test_the_demo_classifies_wdbc(tmp_path):
    result = raymeta.demo(out=tmp_path, workers=1, evaluations=4, folds=3)
    assert result.summary["positive"] == "malignant"
    assert result.scores["raymeta"]["balanced_accuracy"]["mean"] > 0.94


@pytest.mark.parametrize(
    ("file", "target", "message"),
    [
        ("absent.csv", "status", "absent.csv"),
        ("data.csv", "stats", "status"),
        ("data.csv", "g4", "too many for classes"),
    ],
)
@pytest.mark.slow
def test_a_mistake_is_one_message_and_status_2(run, make_table, tmp_path, file, target, message):
    make_table().to_csv(tmp_path / "data.csv", index=False)
    code, _, error = run(
        "fit", tmp_path / file, "--target", target, "--task", "classification", "--out", tmp_path / "results"
    )
    assert code == 2 and message in error and len(error.splitlines()) == 1


def test_help_imports_no_heavy_library():
    code = """
import sys, raymeta.cli
try:
    raymeta.cli.main(["--help"])
finally:
    print(sorted({"numpy", "pandas", "ray", "sklearn", "torch"} & set(sys.modules)))
"""
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert "compare" in printed and printed.endswith("[]\n")


@pytest.mark.slow
def test_the_estimators_start_no_ray_and_change_no_global_state():
    code = """
import os, random, sys
import numpy as np, sklearn.linear_model, threadpoolctl, torch

def state():
    pools = sorted((pool["filepath"], pool["num_threads"]) for pool in threadpoolctl.threadpool_info())
    seeds = random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()
    return dict(os.environ), pools, seeds, torch.get_num_threads(), np.float32(1e-40) * np.float32(2)

before = state()
import raymeta
X, y = np.random.default_rng(0).normal(size=(40, 8)), np.arange(40) % 2
raymeta.PanelSelector(3, evaluations=60).fit(X, y)
raymeta.MetaSearchCV(raymeta.NetworkClassifier(epochs=3), evaluations=4).fit(X, y).predict(X)
assert state() == before and "ray" not in sys.modules
"""
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0

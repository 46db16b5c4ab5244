"""Every benchmark still runs. What it measures is not judged here."""

import math
from importlib import import_module

import pytest

from benchmarks import harness
from benchmarks.__main__ import HEADINGS
from raymeta.cli import main
from tests.engine.any_ray import needs_private_ray

STARTING_RAY = {"curves_in_tune", "start_up", "uneven_workers"}
RACES = {"curves_in_tune", "tuning"}  # their time is infinite if they never reach the peer's loss
NAMES = [
    pytest.param(name, marks=[pytest.mark.ray, needs_private_ray] if name in STARTING_RAY else [])
    for name in harness.benchmark_names()
]


def run_command_here(arguments, memory=True):
    """`harness.run_command` without a new process, whose imports would take most of the time."""

    def run():
        with pytest.raises(SystemExit) as end:
            main(list(map(str, arguments)))
        assert end.value.code == 0

    return harness.timed(run)[0], 0.0


def refusal(reason):
    return lambda *arguments, **options: pytest.fail(reason)


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn", "small_forests")
@pytest.mark.parametrize("name", NAMES)
def test_the_quick_form_gives_rows_that_print(name, monkeypatch, tmp_path):
    benchmark = import_module(f"benchmarks.{name}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(benchmark, "run_command", run_command_here, raising=False)
    monkeypatch.setattr(harness, "peer_python", refusal("A quick form needs no peer's environment."))
    if name not in STARTING_RAY:
        monkeypatch.setattr(
            "raymeta.engine.private_ray.PrivateRay.__init__", refusal("Add it to STARTING_RAY.")
        )

    rows = list(benchmark.measure(quick=True))

    assert rows
    for row in rows:
        assert math.isfinite(row.ours) or (name in RACES and row.ours == math.inf), row
        assert row.theirs is None or math.isfinite(row.theirs), row
        assert len(row.cells()) == len(HEADINGS)
    assert not list(tmp_path.iterdir())

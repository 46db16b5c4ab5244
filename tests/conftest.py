from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """One process takes the tests that start Ray, so one Ray runs at a time. Other files stay whole."""
    for item in items:
        item.add_marker(pytest.mark.xdist_group("ray" if item.get_closest_marker("ray") else item.path.stem))


@pytest.fixture
def undrawn(monkeypatch):
    """Reports get empty figures. Drawing takes a second or two a study, and tests/report checks it."""
    monkeypatch.setattr("raymeta.report.writer.to_svg", lambda figure, name: "<svg></svg>")
    monkeypatch.setattr("raymeta.report.writer.to_pdf", lambda figure: b"")


@pytest.fixture
def small_forests(monkeypatch):
    """The forests among a fit's baselines, which take a third of a small fit's time, get few trees."""
    monkeypatch.setattr("raymeta.targets.baselines.TREES", 3)


@pytest.fixture(scope="session")
def shared():
    """The folder of public data and reference values beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("../shared is not present")
    return folder


@pytest.fixture(scope="module")
def any_ray():
    """A running Ray of two cores: a private one, or on a Ray too old for that, one started here."""
    from tests.engine.any_ray import running_ray

    with running_ray():
        yield

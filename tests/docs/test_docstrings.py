"""Every public name is in the reference, describes its parameters, and has an example that runs."""

import doctest
import inspect
import pkgutil
import re
from importlib import import_module
from pathlib import Path

import pytest

import raymeta
import raymeta.tune

ROOT = Path(__file__).resolve().parents[2]
PUBLIC = [f"{module.__name__}.{name}" for module in (raymeta, raymeta.tune) for name in module.__all__]
IN_REFERENCE = [
    name
    for page in sorted(ROOT.glob("docs/reference/*.md"))
    for name in re.findall(r"^::: (\S+)", page.read_text(), re.MULTILINE)
]
WITH_EXAMPLES = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts)
    for file in sorted(ROOT.glob("raymeta/**/*.py"))
    if ">>> " in file.read_text()
]
STARTS_RAY = "raymeta.engine.ray_connection"
DESCRIBED_BY = {"NetworkRegressor": "NetworkClassifier", "HazardNetwork": "NetworkClassifier"}
NOT_CONSTRUCTED_BY_USERS = ("UserError", "Paper")


@pytest.mark.parametrize("name", PUBLIC)
def test_a_public_name_is_documented(name):
    thing, short = pkgutil.resolve_name(name), name.rpartition(".")[2]
    assert name in IN_REFERENCE
    text = inspect.cleandoc(thing.__doc__)
    assert ">>> " in text and "+SKIP" not in text
    if short in DESCRIBED_BY:
        text += "\n" + inspect.getdoc(getattr(raymeta, DESCRIBED_BY[short]))
    if short not in NOT_CONSTRUCTED_BY_USERS:
        entries = re.findall(r"^\**([\w, ]+?)(?: : .*)?\n    \S", text, re.MULTILINE)
        assert set(inspect.signature(thing).parameters) <= set(", ".join(entries).split(", "))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """One for all examples, so that those that begin with the same study compute it once."""
    return tmp_path_factory.mktemp("docstrings")


@pytest.mark.parametrize(
    "module", [pytest.param(name, marks=[pytest.mark.ray] * (name == STARTS_RAY)) for name in WITH_EXAMPLES]
)
@pytest.mark.slow
def test_examples_run(module, folder, monkeypatch, undrawn, small_forests):
    monkeypatch.chdir(folder)
    failed, attempted = doctest.testmod(import_module(module), verbose=False)
    assert attempted and not failed

import os
import shlex
import sys
import tomllib
from pathlib import Path

import pytest

from raymeta import UserError
from raymeta.extras import EXTRAS, import_library, import_optional, require


def test_a_library_that_is_there_is_imported():
    require("optuna", "The tpe optimizer")
    assert import_optional("optuna.trial", "The tpe optimizer").__name__ == "optuna.trial"


@pytest.mark.parametrize("check", [import_optional, require])
def test_a_missing_library_gives_a_command_for_this_interpreter(check, monkeypatch):
    monkeypatch.setitem(sys.modules, "opfunu", None)
    with pytest.raises(UserError, match=r'^The CEC suite needs opfunu.*pip install "\.\[opfunu\]"') as caught:
        check("opfunu", "The CEC suite")
    command = shlex.split(str(caught.value).partition("from anywhere: ")[2])
    assert sys.executable in command
    assert command[-2:] == ["opfunu>=1.0.1", "setuptools>=65.5,<81"]


def test_each_command_installs_what_its_extra_does_and_all_holds_every_extra():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    extras = project["optional-dependencies"]

    def requirements(name):
        for each in extras[name]:
            if each.startswith("raymeta["):
                for inner in each.removeprefix("raymeta[").removesuffix("]").split(","):
                    yield from requirements(inner)
            else:
                yield each

    for extra in EXTRAS.values():
        assert set(extra.requirements) <= set(extras[extra.name])
        assert set(extra.requirements) <= set(requirements("all")) - set(project["dependencies"])


def test_an_import_that_scikit_learn_1_6_would_fail_succeeds(tmp_path, monkeypatch):
    (tmp_path / "fussy.py").write_text(
        "import os\nif 'SCIPY_ARRAY_API' not in os.environ: raise RuntimeError('Set SCIPY_ARRAY_API=1')"
    )
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delenv("SCIPY_ARRAY_API", raising=False)
    assert import_library("fussy") is sys.modules.pop("fussy")
    assert "SCIPY_ARRAY_API" not in os.environ

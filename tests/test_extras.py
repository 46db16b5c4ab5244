import shlex
import sys

import pytest

from raymeta import UserError
from raymeta.extras import import_optional, require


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

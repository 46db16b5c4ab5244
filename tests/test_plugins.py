import sys

import pytest

from raymeta.plugins import load_object


@pytest.mark.parametrize("on_path", [False, True])
def test_loading_from_the_working_folder_leaves_the_search_path_as_it_was(on_path, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    if on_path:
        monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / f"plugin_{on_path}.py").write_text("ANSWER = 42")
    before = list(sys.path)
    assert load_object(f"plugin_{on_path}:ANSWER") == 42
    assert sys.path == before

import pytest

import raymeta
from raymeta.report import writer


@pytest.fixture
def compare(tmp_path, monkeypatch):
    """`raymeta.compare` in this process, on a small budget, without the report: that has its own tests."""
    monkeypatch.setattr(writer, "write_report", lambda *_, **__: None)
    defaults = {"runs": 3, "evaluations": 200, "workers": 1, "diagnostics": False}

    def run(*args, out="study", **options):
        return raymeta.compare(*args, out=tmp_path / out, **defaults | options)

    return run

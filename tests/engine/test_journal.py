import os
import subprocess
import sys
from contextlib import closing

import pytest

from raymeta import UserError
from raymeta.engine.journal import Journal
from raymeta.engine.packing import pack


def test_the_journal_takes_no_file_lock(tmp_path):
    path = tmp_path / "a ?#% name.sqlite"
    with closing(Journal(path)) as journal:
        journal.record("key", "", pack(1))
        take = "import fcntl, sys; fcntl.lockf(open(sys.argv[1], 'ab'), fcntl.LOCK_EX | fcntl.LOCK_NB)"
        assert subprocess.run([sys.executable, "-c", take, path]).returncode == 0
    with closing(Journal(path)) as journal:
        assert journal.find("key", "") == pack(1)


def test_a_truncated_journal_is_called_damaged(tmp_path):
    path = tmp_path / "journal.sqlite"
    with closing(Journal(path)) as journal:
        for key in range(200):
            journal.record(str(key), "", pack("x" * 500))
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(UserError, match="damaged") as raised:
        Journal(path).find("199", "")
    assert "disk is full" not in str(raised.value)

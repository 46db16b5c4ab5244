"""The places where people run: batch jobs, read-only images and odd disks."""

import errno
import fcntl
import os
import tempfile

import pytest

from raymeta.engine.cluster import available_cores
from raymeta.engine.plan import call
from raymeta.engine.runner import run_plan
from raymeta.kernels.compiling import entry_point


@pytest.mark.parametrize("limit", ["affinity", "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"])
def test_a_job_allowed_one_core_computes_in_one_process(limit, monkeypatch):
    if limit == "affinity":
        monkeypatch.setattr(os, "sched_getaffinity", lambda pid: {0})
    else:
        monkeypatch.setenv(limit, "1")
    assert available_cores() == 1
    assert run_plan(call(os.getpid), workers=None) == os.getpid()


def test_kernels_run_where_no_cache_can_be_written(monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.EROFS, "Read-only file system")

    monkeypatch.setattr(tempfile, "TemporaryFile", refuse)  # how numba tries a folder
    doubled = entry_point(lambda x: 2 * x)
    assert doubled(21) == 42
    assert doubled.stats.cache_path is None


@pytest.mark.parametrize("code", [errno.ENOSYS, errno.ENOLCK, errno.EOPNOTSUPP])
def test_a_study_runs_on_a_disk_without_locks(desk, unbroken, monkeypatch, code):
    def refuse(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", refuse)
    assert desk.compare().equals(unbroken)

"""A Ray for tests, on every version."""

import tempfile
from contextlib import contextmanager
from importlib.metadata import version

import pytest

from raymeta.engine import ray_patches
from raymeta.engine.process_state import with_variables

HAS_TOKENS = tuple(map(int, version("ray").split(".")[:2])) >= (2, 52)
needs_private_ray = pytest.mark.skipif(not HAS_TOKENS, reason="a private Ray needs tokens")


@contextmanager
def own_ray(**options):
    """What a user's `ray.init` gives, but on loopback and without the dashboard's probes."""
    import ray

    with (
        tempfile.TemporaryDirectory(dir="/tmp", ignore_cleanup_errors=True) as folder,
        with_variables({"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}),
    ):
        with ray_patches.joining_on_loopback(), ray_patches.without_dashboard(folder):
            ray.init(address="local", include_dashboard=False, _temp_dir=folder, **options)
        try:
            yield
        finally:
            ray.shutdown()


def running_ray(cores=2):
    from raymeta.engine.ray_connection import connected_ray

    return connected_ray(cores) if HAS_TOKENS else own_ray(num_cpus=cores, logging_level="ERROR")

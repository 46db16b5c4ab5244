"""A user's session that mixes raymeta with their own Ray and parallel numba code."""

import os
import tempfile
import time
from contextlib import closing

import numba
import ray
from ray._private.state import state
from ray.cluster_utils import Cluster
from ray.core.generated.gcs_pb2 import ResourceUsageBatchData

from raymeta.engine import ray_patches
from raymeta.engine.plan import Task, call, gather
from raymeta.engine.pools import open_workers
from raymeta.engine.runner import run_plan


def total(n):
    found = 0
    for each in numba.prange(n):
        found += each
    return found


def gpu_seen():
    time.sleep(1)
    return os.getpid(), os.environ["CUDA_VISIBLE_DEVICES"]


def compiles():
    yield from call(abs, 1)
    return numba.njit(parallel=True)(total)(5)


def demand():
    usage = ResourceUsageBatchData.FromString(state._connect_and_get_accessor().get_all_resource_usage())
    shapes = usage.resource_load_by_shape.resource_demands
    return sum(
        each.num_ready_requests_queued + each.num_infeasible_requests_queued + each.backlog_size
        for each in shapes
    )


assert numba.njit(parallel=True)(total)(4) == 6
with tempfile.TemporaryDirectory(dir="/tmp") as folder, ray_patches.without_dashboard(folder):
    # Two logical GPUs. CUDA cannot change its device, so no process may be given both in turn.
    ray.init(address="local", num_cpus=2, num_gpus=2, include_dashboard=False, _temp_dir=folder)
    seen = set()
    while {gpu for _, gpu in seen} != {"0", "1"}:
        seen |= set(run_plan(gather(call(gpu_seen, gpus=1) for _ in range(2)), workers=2))
    assert len({pid for pid, _ in seen}) == len(seen)
    ray.shutdown()

    assert run_plan(compiles(), workers=2) == 10  # a private Ray, with another token

    # The user's token again, on a head without workers. What waits is demand that an autoscaler can see.
    head = {"num_cpus": 0, "include_dashboard": False, "temp_dir": folder}
    cluster = Cluster(initialize_head=True, head_node_args=head)
    with closing(open_workers(None, cluster.address)) as workers:
        while workers.has_room():
            workers.submit(None, Task(abs, (1,)))
        deadline = time.monotonic() + 60
        while demand() < 100:
            assert time.monotonic() < deadline, demand()
            time.sleep(0.2)
    cluster.shutdown()
